"""The third step: from the cells of columns whose roles are known to Rows."""
