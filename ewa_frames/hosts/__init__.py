"""Adapters between each library's objects and plain columns."""

from ewa_frames.hosts import arrow, numpy, pandas, polars  # noqa: F401  (they register themselves)
from ewa_frames.hosts.base import Host, host_for

__all__ = ["Host", "host_for"]
