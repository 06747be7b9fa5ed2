"""From a file or a frame to Rows: `formats/` gives a Sheet, `layouts` names its columns, and `games` reads them."""
