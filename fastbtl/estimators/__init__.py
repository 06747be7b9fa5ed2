"""The estimators: a `Problem` in, and an `Estimate` out."""
