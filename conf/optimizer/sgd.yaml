defaults: [auto, _self_]
_target_: textclf.optim.sgd.Sgd
max_iter: 200   # epochs
lr: auto        # or a number; it falls from one epoch to the next
batch_size: 64
grad_change: 0.0
loss_change: 0.05
patience: null
validation_fraction: 0.2
