"""Do two fits, two models, or a fit and a paper agree?"""
