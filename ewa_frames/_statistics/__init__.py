"""The recurrence, and a file for each state with the statistics that are read from it."""

import importlib
import pkgutil

from ewa_frames._statistics import trial
from ewa_frames._statistics.record import Statistic

# Every record in this folder, so that a new statistic needs no line here.
STATISTICS = {
    value.name: value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Statistic)
}
for _statistic in STATISTICS.values():
    trial.check(_statistic)
