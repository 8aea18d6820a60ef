"""Regression of each arm's effect and cost on some parameters, for the value of information.

terms.py makes functions of the parameters, selection.py chooses among them, shrinkage.py weighs those chosen,
repeats.py finds rows that are not independent, and fit.py gives the expected outcomes.
Arrays have the draws on their last axis.
"""
