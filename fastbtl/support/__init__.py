"""What every layer needs: checks on input, the wording of messages, safe text, timing and atomic files."""
