defaults: [lasso, _self_]
l1_ratio: 0.5
