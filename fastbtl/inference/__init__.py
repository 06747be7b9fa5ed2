"""Variances, rank intervals and the next pairs to compare."""
