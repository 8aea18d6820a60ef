"""Bayesian reanalysis of a trial: evidence becomes priors, and posteriors become clinical answers."""
