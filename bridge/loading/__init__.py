"""load(): saved fits, ours and other programs."""
