"""Reads and writes files. Nothing here knows of a study."""
