_target_: textclf.features.selectors.base.Selector
