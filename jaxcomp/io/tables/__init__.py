"""Files that hold rows of data."""
