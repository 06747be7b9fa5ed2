"""The estimators: arrays in, scores out."""
