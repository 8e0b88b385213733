_target_: textclf.features.selectors.univariate.Random
k: 100
