defaults: [auto, _self_]
_target_: textclf.optim.coordinate.Coordinate
