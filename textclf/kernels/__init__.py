"""Compiled loops. The only user of numba; callers check arguments, kernels do not."""
