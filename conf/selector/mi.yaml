_target_: textclf.features.selectors.univariate.MutualInformation
k: 100   # for each class
