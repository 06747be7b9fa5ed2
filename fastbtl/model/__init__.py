"""What is estimated. A `Problem` is `Nodes`, `Observations` under a `Likelihood`, and a `Prior`."""
