defaults: [auto, _self_]
_target_: textclf.optim.newton_cg.NewtonCg
