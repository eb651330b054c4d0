"""Users' JAX functions, as kernels take them."""
