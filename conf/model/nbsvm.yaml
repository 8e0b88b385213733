# @package _global_
defaults:
  - override /vectorizer: binary_bigrams
model:
  _target_: textclf.models.nbsvm.Nbsvm
  C: 1.0
  alpha: 1.0
  beta: 0.25         # 1 is a plain SVM; lower draws the weights towards naive Bayes
  normalize: false   # scale each row to unit length after the log-count ratios
  class_weight: null
