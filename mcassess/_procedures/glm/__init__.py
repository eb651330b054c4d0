"""The procedures' work for the families other than the Gaussian."""
