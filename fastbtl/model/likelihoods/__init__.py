"""How a game's result depends on its gap, one law a file."""
