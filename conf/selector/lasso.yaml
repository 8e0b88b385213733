_target_: textclf.features.selectors.lasso.ElasticNet
k: 100
against: label
alpha: null   # a fixed penalty, in place of k
l1_ratio: 1.0
