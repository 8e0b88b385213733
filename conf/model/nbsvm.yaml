# @package _global_
defaults:
  - override /vectorizer: binary_bigrams
model:
  _target_: textclf.models.nbsvm.Nbsvm
  C: 1.0
  alpha: 1.0
  # The paper has beta 0.25 and no normalising. That is slower, and worse with many classes.
  beta: 1.0         # below 1, the weights are drawn towards naive Bayes
  normalize: true   # scale each row to unit length after the log-count ratios
  class_weight: null
