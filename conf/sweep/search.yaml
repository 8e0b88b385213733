trials: 40
seconds: null   # no new trial starts after this
prune: true
# A list is a choice. A range of two whole numbers gives whole numbers.
space:
  model: [logreg, svm, cnb]
  model.C: {low: 0.05, high: 100.0, log: true}
  model.alpha: {low: 0.01, high: 3.0, log: true}
  vectorizer.ngram_max: [1, 2]
  vectorizer.sublinear_tf: [false, true]
