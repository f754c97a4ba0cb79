"""Windows of rows and of time."""
