"""What a comparison graph says before any game, and which games to play next."""
