defaults: [auto, _self_]
_target_: textclf.optim.gd.GradientDescent
lr: auto                   # or a number
reduction: mean            # the rate applies to the mean loss, or to the sum
center: auto               # step on centred columns, the intercept at its own rate; auto: if lr is auto
grad_change: 0.0           # stop when the gradient's norm changes by less than this percentage
loss_change: 0.001         # likewise for the loss; 0 turns a rule off
patience: 5                # stop after this many rises of the validation loss above its lowest
validation_fraction: 0.2   # of the training rows; all of them train if patience is null
