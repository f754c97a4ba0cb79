"""Takes columns through the recurrence."""
