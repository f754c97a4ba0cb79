"""Dask series and frames: lazy, exact, and with no shuffle."""
