"""The numba kernels of the per-tick comparison, and the state that goes with them."""
