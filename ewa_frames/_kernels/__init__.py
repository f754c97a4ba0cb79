"""Loops over flat arrays, in plain Python that `_jit` compiles.

`scan`, `scan_groups`, `slide` and `summarise` each serve every statistic.

`rows` and `cells` say where a loop starts, in the per-row arrays and in the values. Given a tuple
of starts, one for each lane, the same loop runs over that many stretches of data at once. Loops
that write results return whether none of them is missing.
"""
