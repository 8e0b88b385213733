grids:
  - dataset.train_fraction: [0.2, 0.4, 0.6, 0.8, 1.0]
