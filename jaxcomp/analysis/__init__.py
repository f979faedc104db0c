"""Conclusions from a sweep's results."""
