grids:
  - model: logreg
    optimizer: gd
    optimizer.lr: [0.1, 0.3, 1, 3]
  - model: logreg
    optimizer: sgd
    optimizer.lr: [3, 10, 30, 100]
  - model: logreg
    optimizer: adam
    optimizer.lr: [0.003, 0.01, 0.03, 0.1]
