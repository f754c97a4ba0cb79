"""Quantiles, whose state is the rows that still weigh anything."""
