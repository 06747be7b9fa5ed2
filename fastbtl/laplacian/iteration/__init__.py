"""The inner loop: the product, conjugate gradients and the transfers between levels, as passes over tiles."""
