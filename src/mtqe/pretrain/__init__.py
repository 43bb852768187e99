"""Pretraining: from parallel text to a predictor."""
