"""A saved result: a zip archive of one JSON description and some NumPy arrays, as docs/format.md describes.

It holds the games, the settings and what each term saves, and nothing of how this release numbers its unknowns.
"""
