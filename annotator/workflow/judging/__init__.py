"""Adding verdicts to a study, and telling its judges apart."""
