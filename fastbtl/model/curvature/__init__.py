"""The Hessian of a fit, with the means to solve it: an exact Laplacian, or a general matrix that one stands in for."""
