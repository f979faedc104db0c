"""What every other layer stands on: pytrees, checks, devices, distances and XLA."""
