"""Graph Laplacian systems. Knows nothing of comparisons."""
