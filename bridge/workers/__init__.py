"""Worker processes, and the runner for batches of fits."""
