"""Where and how work runs: kernels, random keys, batches, threads, devices and clusters."""
