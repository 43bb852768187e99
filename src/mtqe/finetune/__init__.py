"""From labelled pairs to an estimator."""
