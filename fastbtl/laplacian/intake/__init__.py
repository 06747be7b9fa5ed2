"""Check the graph that a user gives, as a matrix or as the ends of its edges, and turn it into an edge list."""
