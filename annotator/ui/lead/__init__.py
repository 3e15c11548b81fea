"""The lead's pages. `pages.py` lists them, and each has a module of its own name."""
