"""Speed and memory, beside the fastest peers. Run it with `make bench`."""
