"""Building the manual's site: `make manual`."""
