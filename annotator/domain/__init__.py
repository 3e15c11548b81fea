"""Defines the nouns and their rules. Nothing here reads a file or a study."""
