grids:
  - model: [majority, nbsvm, knn]
  - model: [mnb, cnb, bnb]
    model.alpha: [0.1, 1]
  - model: logreg
    model.C: [1, 10]
  - model: svm
    model.C: [0.3, 1]
