"""The second step: from the header of a table to the role of each column."""
