"""Entries of a Laplacian's inverse: all of them on a small graph, some on a thin one, and estimates on any."""
