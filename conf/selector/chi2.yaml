_target_: textclf.features.selectors.univariate.ChiSquared
k: 1000
