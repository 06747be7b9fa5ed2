"""What is estimated: a `Predictor` made of terms, the `Observations` of it, and the `Problem` that joins the two."""
