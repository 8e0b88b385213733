_target_: textclf.optim.auto.Auto
max_iter: 1000
tol: 1.0e-4   # how far above its minimum the objective may end, as a share of it
check_gradient: false
