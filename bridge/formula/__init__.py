"""brms's formulas and priors: text and a table in, a Stan program and its data out."""
