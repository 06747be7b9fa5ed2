"""What is believed about the scores before any game, one structure a file."""
