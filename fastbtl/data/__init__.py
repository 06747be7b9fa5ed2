"""Labels, comparisons and choices, and how they are read from arrays, frames and files."""
