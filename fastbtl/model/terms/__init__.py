"""The blocks of unknowns whose sum is the gap in a game, one a file."""
