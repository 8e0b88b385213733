_target_: textclf.models.ridge.Ridge
alpha: 1.0
tol: 1.0e-4   # on the duality gap, as a share of the loss
