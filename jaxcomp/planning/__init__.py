"""From the arguments of `train` or `sweep` to a checked plan."""
