"""The first step: from bytes, or a frame, to a `Table`."""
