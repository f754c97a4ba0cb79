"""Makes one history of two, whose rows may lie in any order in time."""
