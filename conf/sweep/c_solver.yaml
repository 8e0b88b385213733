grids:
  - model: logreg
    model.C: [0.01, 0.1, 1, 10, 100]
    optimizer: [newton_cg, lbfgs, liblinear]
