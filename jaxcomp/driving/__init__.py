"""Carrying out a plan: tiles of runs, their inputs, their health and their curves."""
