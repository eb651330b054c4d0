"""Ridge and the lasso."""
