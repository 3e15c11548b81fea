"""Turns the rows of any format into items, verdicts and labels. Start with `mapper.py`."""
