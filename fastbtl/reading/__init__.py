"""Turn files and frames into Rows, in three steps that `reader` joins.

`formats` turns bytes into a table, `roles` finds what each of its columns is, and `rows` reads the cells as games.
"""
