"""From parallel text to a predictor."""
