"""Importing this adds `.ewa` to Dask series and frames: lazy, exact, and with no shuffle."""

from ewa_frames._api import accessor as _accessor
from ewa_frames._tools import extras as _extras

_extras.require("dask.dataframe", "dask")

from ewa_frames._hosts.dask import frame as _host  # noqa: E402

_accessor.register(_host.CLASSES)
