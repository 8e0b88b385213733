_target_: textclf.features.selectors.svd.Svd
k: 100
