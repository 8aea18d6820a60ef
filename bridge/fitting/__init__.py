"""jags(), stan() and brm(): choose an engine and return a Result."""
