"""The covariance of theta, and from it the variance of any contrast: exactly if it is small, or else by probing."""
