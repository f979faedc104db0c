"""Whole runs of a gain rule in one GPU kernel, written in Pallas for Mosaic GPU."""
