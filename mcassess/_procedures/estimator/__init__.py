"""Any model with scikit-learn's `fit` and `predict`."""
