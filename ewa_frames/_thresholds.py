"""What compiling is weighed against."""

# Compilation, in shares of the time that one takes. `_jit.costs` has each kernel's.
SLOW_CALL = 0.25  # one call that would take longer uncompiled waits for the compiler
HOT_LOOP = 0.6  # so does the next call of a loop that has run uncompiled for this long in all
HOT_CALLS = 200  # and that of a loop which has run so many times, more than a notebook's cells do,
HOT_PROCESS = 0.5  # once all loops together have run uncompiled for so many seconds
NUMBA_IMPORT = 0.25  # seconds that loading a first loop from the cache takes

# Seconds that Arrow takes for each text beyond what a compiled kernel would.
ARROW_HASHES = 1e-8  # to give it its group's number
ARROW_COMPARES = 5e-9  # to compare it with the one before
