"""Holds a report's values, words them as blocks, and renders the blocks in each format."""
