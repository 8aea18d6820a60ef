"""The BUGS front end: JAGS model text in, a Stan program and its data out."""
