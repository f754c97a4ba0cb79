"""Every tuned number that decides how a call runs, with what it trades. None changes a result
beyond its last bits. Read them as `thresholds.NAME`, so that a test can change one here.
Sizes that are built into a kernel's machine code stand beside that kernel.
"""

# Compilation, in shares of the time that one takes. `_jit.costs` has each kernel's.
SLOW_CALL = 0.25  # one call that would take longer uncompiled waits for the compiler
HOT_LOOP = 0.6  # so does the next call of a loop that has run uncompiled for this long in all
HOT_CALLS = 200  # and that of a loop which has run so many times, more than a notebook's cells do,
HOT_PROCESS = 0.5  # once all loops together have run uncompiled for so many seconds
NUMBA_IMPORT = 0.25  # seconds that loading a first loop from the cache takes

# Seconds that Arrow takes for each text beyond what a compiled kernel would.
ARROW_HASHES = 1e-8  # to give it its group's number
ARROW_COMPARES = 5e-9  # to compare it with the one before

# Lanes.
LANES_FROM = 8192  # values that repay setting up lanes
REMEMBERED_LANES_FROM = 2048  # the same for a plain series, whose setting up is remembered
FEWEST_LANES = 5  # lanes in use, below which one after the other is faster
FOLD_FROM = 1 << 19  # values that repay compiling a loop for their own options
FORGET = 56  # effective windows of run-in; fewer would need more repairs
LEAD_SAMPLE = 256  # rows that show how fast a column forgets
LEADS_IN_A_COLUMN = 3  # run-ins in a column, below which one lane is as quick
LONG_LEAD = 512  # run-ins in a column, below which it pays to look for a shorter one
SHORTEST_SEGMENT = 64  # rows that repay a lane's start, however short the memory
CHECKPOINT = 2048  # rows between states kept for a repair: memory against repeated work

# Threads. Work is counted in values of a plain mean.
GRAIN = 250_000  # work that repays waking a thread
ONE_LANE_COST = 4  # work for each value in a loop without lanes
HEAVY_COST = 2  # times the work, for second moments or a decay by time
MOVE_COST = 2  # work to move a value to or from anywhere
MERGE_COST = 50  # work to merge two states of a group
HASH_COST = 4  # work to hash a key
WINDOW_COST = 3  # work for each value in a window, which takes three joins
CACHED_BLOCK = 1 << 17  # rows that stay in the cache over a few passes

# Groups and order.
GROUP_LOOPS_FROM = 1 << 22  # rows of mixed groups whose very first call gets the faster loops
ONE_LANE_LOSS = 4e-9  # seconds for each value that doing without those loops costs
FEW_DEALT = 512  # groups for each thread that are cheap to deal into runs
MOST_DEALT = 1 << 16  # groups, beyond which the places to deal to leave the cache
CACHED_ROWS = 1 << 19  # rows up to which one scattered move beats two orderly ones
ORDER_SAMPLE = 8192  # rows that show disorder, as a rule, before all are dealt in vain
LONG_KEY = 8192  # rows that repay looking for runs in a key, and our own hashing
RUN_GLANCE = 32  # keys that show at a glance, before any kernel is called, that they are mixed
RUN_SAMPLE = 512  # keys that show whether to look for runs in the rest
SHORTEST_RUN = 4  # mean rows in a run, below which hashing every key is quicker

# Windows.
LONG_GROUP = 1 << 15  # rows in a group that fills the lanes alone
WINDOWS_IN_A_LONG_GROUP = 128  # with fewer, running in would cost more than a padded copy
MOST_PADDING = 4  # times the rows that lanes over padded groups may take
WINDOW_STRETCH = 1 << 15  # rows that a thread takes at a time. It moves the last bits
LEAF_ROWS = 256  # rows in a stored summary: rows walked for each chunk against summaries joined
SHORTEST_MIDDLE = 4096  # rows of a tail that repay handling their group on its own

# Quantiles.
RANKED_ROWS = 1 << 15  # rows that are sorted at once: Python's time against a deeper tree
HORIZONS_IN_A_PIECE = 4  # rows sorted twice against a tree that leaves the cache
QUANTILE_COST = 32  # work for each row
SEARCH_COST = 256  # rows that can be sorted anew in the time that one result searches a middle
FEWEST_RUNS = 16  # in a long middle: rows kept in vain against runs to search

# Matrices and regression.
PAIR_BATCH = 1 << 19  # rows of pairs in one pass: Python's time against the cache
IN_PLACE_FROM = 1 << 16  # entries that repay compiling a loop to write them in place
PRODUCT_COLUMNS = 8  # columns that repay matrix products
PRODUCT_ROWS = 16  # rows in a group, below which walking them beats Python's time for products
MOST_PRODUCTS = 256  # times to read at that may each have products of their own
PRODUCT_WORK = 200_000  # entries of all a group's matrices that repay its own products
PRODUCT_TRACKS = 1 << 13  # tracks to read at a time, which stay in the cache
ROWS_FOR_A_PRODUCT = 64  # rows that a walk takes in while one matrix is multiplied out
MOMENTS_AT_ONCE = 1 << 23  # floats of a regression's working memory: memory against Python's time
FEW_MOMENTS = 4  # moments for each result that are not worth cutting into pieces

# Fits.
LONG_FIT = 1 << 17  # rows in a group from which its parts fill the lanes better than trial betas
FOLD_FIT_FROM = 1 << 17  # as `FOLD_FROM`, for a loop that goes over its rows several times

# Memory.
POOL_FROM = 1 << 14  # items that repay Arrow's pool, and Arrow's flags for nulls
MERGED_AT_ONCE = 1 << 14  # groups to merge at a time: the cache against Python's time
LAST_PIECE = 1 << 18  # rows that `last` takes at a time: memory against Python's time
PIECE_FOR_EACH_CARRIED = 8  # rows of such a piece, for each that it must carry on to the next
BATCH_ROWS = 1 << 18  # rows that `streaming=True` takes at a time

# Hosts.
SHORT_COLUMN = 1 << 15  # rows below which columns are worth copying into one block
FEWEST_JOINED = 4  # short columns that are worth that
FEW_STACKED = 16  # short columns that are quicker to copy than to have pandas select
FEW_RESULTS = 4  # results that are quicker to put in a frame one by one
MANY_REPLACED = 100  # replacements that cost more than building a pandas frame anew
SHORTEST_CHUNK = 256  # mean rows in a Polars chunk that repay taking it as it lies
STATES_MERGED = 16  # Dask's states that become one: copying against searching
