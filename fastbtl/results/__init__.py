"""What a fit leaves: its record, its errors, and the `Result` that users hold."""
