"""Which rows are in which group, in what order, and how far apart."""
