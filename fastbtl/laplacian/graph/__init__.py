"""A graph's shape and its Laplacian, in the forms that kernels take. Nothing here iterates."""
