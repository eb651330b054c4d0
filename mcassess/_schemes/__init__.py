"""Ways to resample rows and to split them into folds, a file for each."""
