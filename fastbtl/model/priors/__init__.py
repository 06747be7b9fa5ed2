"""What is believed before any game: a Gaussian on the unknowns, and pseudo-games."""
