"""Putting a study right: undo, remove and rename; backup and restore."""
