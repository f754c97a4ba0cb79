"""NumPy arrays and a checked plan in; arrays and state out. Knows no dataframe."""
