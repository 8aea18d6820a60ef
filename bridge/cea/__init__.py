"""Decision analysis of simulated costs and effects."""
