"""Fine-tuning: from labelled pairs to an estimator."""
