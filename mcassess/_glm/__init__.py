"""Maximum likelihood for the families other than the Gaussian, for many problems at once."""
