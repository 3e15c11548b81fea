"""How a sample is drawn: the strata, the number from each, and which items."""
