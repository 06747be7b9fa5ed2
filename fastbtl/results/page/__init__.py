"""A board as one web page. Python lays out all that the page says, and its script only picks and orders the rows."""
