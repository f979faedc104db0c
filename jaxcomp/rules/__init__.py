"""The learning rules, one family to a file."""
