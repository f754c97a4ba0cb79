"""Every option: declared, documented and checked once.

`table` says what the options are, and what does not go together. `parse` takes a call's arguments
through `settings` (each value alone), `refusals` (the values together) and `planning` to a
`Request`. `help` reads the same table for signatures and docstrings.
"""
