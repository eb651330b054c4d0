"""Keys, threads, devices, clusters, progress and running moments."""
