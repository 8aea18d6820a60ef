"""Cost-effectiveness analysis of the patients of a trial."""
