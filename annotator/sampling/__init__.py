"""Drawing from a study. The method is in `stats.sampling`; this reads and stores for it."""
