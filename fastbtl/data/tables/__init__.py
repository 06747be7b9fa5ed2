"""From files and frames to games. Loaded only when used, since it needs Narwhals and Polars."""
