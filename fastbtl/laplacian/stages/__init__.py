"""The preconditioners, each a `Stage`. `laplacian.escalation` chooses among them."""
