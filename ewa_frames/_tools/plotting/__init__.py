"""The parts of `plot`. `chart` decides what to draw, with no Matplotlib, and `drawing` draws it."""
