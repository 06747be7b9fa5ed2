"""How sure the scores are, and how well the model fits."""
