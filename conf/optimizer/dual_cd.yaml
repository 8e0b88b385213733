defaults: [auto, _self_]
_target_: textclf.optim.dual_cd.DualCd
