"""Labels, dates, columns, pairs and choice sets, and the `Rows` that hold them all."""
