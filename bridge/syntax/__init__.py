"""One tokenizer and expression parser, with source spans, for BUGS, formulas, priors and hypotheses."""
