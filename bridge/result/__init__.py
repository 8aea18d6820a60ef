"""The one results object, with its summaries, hypotheses and storage."""
