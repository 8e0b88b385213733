# @package _global_
defaults:
  - override /vectorizer: tfidf_bigrams
model:
  _target_: textclf.models.tree.Tree
  C: 0.7
  trees: 3
  branching: 32    # the most children of an inner node
  leaf_size: 96    # the most labels under a lowest node
  beam: 10         # nodes followed at each level, when predicting
  prune: 0.12      # smaller weights are dropped
  tol: 0.1
