defaults: [sgd, _self_]
_target_: textclf.optim.adam.Adam
