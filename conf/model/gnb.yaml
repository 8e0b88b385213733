_target_: textclf.models.gaussian.Gaussian
var_smoothing: 1.0e-9   # this share of the largest variance is added to each
std_smoothing: 0.0      # added to each standard deviation
