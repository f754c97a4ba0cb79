"""Numbers that were found by measuring, which every layer may read."""
