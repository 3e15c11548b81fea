"""Draws the sample from a study, and reads it back. The method is in `stats.sampling`."""
