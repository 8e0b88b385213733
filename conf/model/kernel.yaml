# @package _global_
defaults:
  - override /vectorizer: embedding
model:
  _target_: textclf.models.kernel.Kernel
  alpha: null   # the penalty; by default chosen by leave-one-out error
  gamma: 1.5
  rank: 5000    # exact up to three times this many rows; beyond, this many get coefficients
