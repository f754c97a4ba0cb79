"""What keys and times are called in a table of results, and in the frames that ask for one."""

from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import NamedTuple

from ewa_frames._call import call
from ewa_frames._call.host import Host, names_of
from ewa_frames._columns import Column

_OPTIONS = "group_by", "times", "order_by"


class Naming(NamedTuple):
    """For each of `group_by`, `times` and `order_by` that a call has."""

    labels: dict[str, list[Hashable]]  # in a table of results
    specs: dict[str, list[object]]  # how to find them in another frame

    @classmethod
    def of(cls, per_row: Mapping[str, Sequence[object]], data: object = None) -> "Naming":
        naming = cls({}, {})
        for option in _OPTIONS:
            if option in per_row:
                naming.labels[option], naming.specs[option] = _named(option, per_row[option], data)
        return naming

    def labelled(self, option: str, count: int) -> list[Hashable]:
        """One label for each of so many columns, which a struct or a tuple of names stands for."""
        labels = self.labels.get(option, [])
        if not labels or len(labels) == count:
            return labels
        if isinstance(labels[0], tuple):
            return list(labels[0])
        return [f"{option}_{number}" for number in range(count)]

    def find(self, host: Host, options: list[str], what: str) -> dict[str, list[Column]]:
        specs = {option: self.specs[option] for option in options if option in self.specs}
        try:
            return call.resolve(host, specs)[0]
        except ValueError as error:
            message = f"{what} needs the columns of {' and '.join(options)}: {error}"
            if str(error).startswith("times names"):
                message += ". If its times have another name, give that as at="
            raise ValueError(message) from None


def _named(
    option: str, given: Sequence[object], data: object
) -> tuple[list[Hashable], list[object]]:
    labels: list[Hashable] = []
    specs: list[object] = []
    for spec in given:
        names = names_of(spec, data)
        for name in names:
            if name not in (None, ""):
                labels.append(name)
            elif len(names) == len(given) == 1:
                labels.append(option)
            else:
                labels.append(f"{option}_{len(labels)}")
        # Values belong to the data's own rows, so another frame must have a column of their name.
        specs += labels[-len(names) :] if isinstance(spec, Sized) else [spec]
    return labels, specs
