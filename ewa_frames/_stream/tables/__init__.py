"""Results by group rather than by row: `last` and `asof`, of data in memory or of a stream."""

from ewa_frames._stream.tables.asof import as_where
from ewa_frames._stream.tables.naming import Naming
from ewa_frames._stream.tables.of_data import LAST, EachGroup, tabulate
from ewa_frames._stream.tables.of_stream import of_state

__all__ = ["LAST", "EachGroup", "Naming", "as_where", "of_state", "tabulate"]
