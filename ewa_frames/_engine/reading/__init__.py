"""Results that are read at other places than the rows: at given times, or after the last row."""
