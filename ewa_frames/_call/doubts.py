"""One look at a frame whose columns nobody named, for any that the default would get wrong.

A guess about a column only ever raises. It never changes a number.
"""

import functools
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ewa_frames._call.host import HIDDEN, Content, Host, plain, spread
from ewa_frames._columns import written
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.rows import filled
from ewa_frames._options.request import Request

LONGEST = 500  # characters in the message
FEWEST_TIMES = 5  # distinct values of `time` that never fall, which is unlikely of measurements
FEWEST_VOTES = 4  # numbers and words in a sample that settle what a column of text holds

_LABEL = re.compile(
    r"(?i:year|month|day|week|hour|minute|date|timestamp|step|epoch|iteration|iter|id)"
    r"|index|Unnamed: \d+"
)
_INTEGER_LABEL = re.compile(r"(?i).*[\W_](?:id|step|epoch)")


@dataclass
class Findings:
    """The positions of the columns in doubt."""

    named: list[int] = field(default_factory=list)  # like labels
    integers: list[int] = field(default_factory=list)  # beside floats
    booleans: list[int] = field(default_factory=list)
    texts: list[int] = field(default_factory=list)  # that hold numbers
    unread: list[int] = field(default_factory=list)  # text whose values lazy code has yet to see

    def __bool__(self) -> bool:
        return bool(self.named or self.integers or self.booleans or self.texts)


def refuse_guesses(
    host: Host, request: Request, smoothed: list[int], used: Collection[int], groups: Grouping
) -> None:
    """`used` has the columns that options use."""
    survey = _survey(host.names(), host.contents())
    if survey.unsafe_smoothed.isdisjoint(smoothed) and survey.unsafe_left.issubset(used):
        return
    taken = {*smoothed, *used}
    for key in request.keys:
        taken.update(host.find(key))
    found = Findings()
    texts = _among(survey.texts, but=taken)
    found.texts = [position for position in texts if _holds_numbers(host, position)]
    if survey.booleans and "booleans" in request.doubts and request.leaks_the_rest:
        found.booleans = _among(survey.booleans, but=taken)
    times = _replaced_times(request, survey, smoothed)
    found.named = [position for position in times if _runs_like_a_clock(host, position, groups)]
    if "labels" in request.doubts and not request.appends:
        found.named += sorted(survey.labels.intersection(smoothed))
        found.integers = _integers_beside_floats(host, smoothed, survey)
    if not found:
        return
    if not host.size:  # what the message offers must be safe whatever the values turn out to be
        found.named += times
        found.unread = texts
    raise ValueError(_message(host, request, smoothed, found))


def _among(positions: list[int], but: set[int]) -> list[int]:
    return [position for position in positions if position not in but]


def _replaced_times(request: Request, survey: "_Survey", smoothed: list[int]) -> list[int]:
    if request.appends or "time" not in request.doubts:
        return []
    return [position for position in survey.times if position in smoothed]


class _Survey(NamedTuple):
    """What names and types alone show, as positions."""

    labels: frozenset[int]
    times: list[int]
    integers: frozenset[int]
    booleans: list[int]
    texts: list[int]
    unsafe_smoothed: frozenset[int]  # the first three
    unsafe_left: frozenset[int]  # the other two
    shown: int  # how many columns are the user's own


@functools.lru_cache(maxsize=64)
def _survey(names: tuple[Hashable, ...], contents: tuple[Content, ...]) -> _Survey:
    def holding(wanted: Content) -> list[int]:
        return [position for position, content in enumerate(contents) if content == wanted]

    def named(wanted: str) -> list[int]:
        return [position for position, name in enumerate(names) if _sort_of(name) == wanted]

    integers = frozenset(holding("integers"))
    labels = integers.intersection(named("label if integer")).union(named("label"))
    times = named("time")
    booleans = holding("booleans")
    texts = holding("text")
    smoothed = labels.union(times, integers)
    left = frozenset(booleans + texts)
    shown = len([name for name in names if not str(name).startswith(HIDDEN)])
    return _Survey(labels, times, integers, booleans, texts, smoothed, left, shown)


def _sort_of(label: Hashable) -> Literal["label", "label if integer", "time", ""]:
    if isinstance(label, tuple):
        label = next((level for level in reversed(label) if level != ""), "")
    name = label.strip() if isinstance(label, str) else ""
    if _LABEL.fullmatch(name):
        return "label"
    if _INTEGER_LABEL.fullmatch(name):
        return "label if integer"
    return "time" if name.lower() == "time" else ""


def _runs_like_a_clock(host: Host, position: int, groups: Grouping) -> bool:
    """In the whole frame, or in its first group."""
    values = filled(host.block(position))
    stretches = [values]
    if groups.count > 1:
        stretches.append(values[groups.early_rows_of_first()])
    for stretch in stretches:
        sample = stretch[spread(len(stretch))]
        if np.isnan(sample).any():
            present = stretch[~np.isnan(stretch)]
            sample = present[spread(len(present))]
        if (sample[1:] >= sample[:-1]).all() and len(set(sample)) >= FEWEST_TIMES:
            return True
    return False


def _integers_beside_floats(host: Host, smoothed: list[int], survey: _Survey) -> list[int]:
    """None in a frame of numbers alone that is smoothed whole, as a table of measurements is."""
    integers = sorted(survey.integers.intersection(smoothed))
    if len(integers) in (0, len(smoothed)) or len(smoothed) >= survey.shown:
        return []
    floats = (host.block(position) for position in smoothed if position not in survey.integers)
    if host.size and all(np.isnan(filled(block)).all() for block in floats):
        return []  # readers give a blank column as floats
    return integers


def _holds_numbers(host: Host, position: int) -> bool:
    """Whether a column of text has more numbers than words. It looks no further than it must."""
    size = host.size
    if not size:
        return False
    cells = host.cells(position)
    for row in (size // 4, size // 2, 3 * size // 4):
        if written.meaning(written.as_text(cells.item(row))) != "word":
            break
    else:
        return False
    sample = [written.as_text(cells.item(row)) for row in spread(size)]
    if len([text for text in sample if written.meaning(text) != "mark"]) < FEWEST_VOTES:
        texts = written.distinct_texts(host.column(position))
        sample = [texts[number] for number in spread(len(texts))]
    return written.are_mostly_numbers(sample)


def _message(host: Host, request: Request, smoothed: list[int], found: Findings) -> str:
    for room in (160, 80, 40, 20):
        message = _Message(host, request, smoothed, found, room).text()
        if len(message) <= LONGEST:
            break
    return message


@dataclass
class _Message:
    host: Host
    request: Request
    smoothed: list[int]
    found: Findings
    room: int  # characters for each list of names
    names_all: bool = True  # whether every list so far has had room for all its names

    def text(self) -> str:
        causes = [self._texts(), self._labels(), self._booleans(), self._unread()]
        first, *rest = [sentence for sentence in (*causes, self._offer()) if sentence]
        return ". ".join([first, *(sentence[0].upper() + sentence[1:] for sentence in rest)])

    def _texts(self) -> str:
        if not self.found.texts:
            return ""
        first, *others = self.found.texts
        columns = map(self.host.column, self.found.texts)
        texts = list(dict.fromkeys(t for column in columns for t in written.distinct_texts(column)))
        example = next(text for text in texts if written.meaning(text) in ("number", "quantity"))
        also = f", and so do {self._listed(others)}" if others else ""
        name = self._listed([first])[1:-1]
        return (
            f"column {name} holds numbers as text, such as {example!r}{also}: "
            f"{written.way_to_read(texts)}"
        )

    def _labels(self) -> str:
        labels = sorted({*self.found.named, *self.found.integers})
        if not labels:
            return ""
        contents = self.host.contents()
        kind = "integer " if all(contents[position] == "integers" for position in labels) else ""
        return f"the {kind}columns {self._listed(labels)} may be labels, such as a year or a step"

    def _booleans(self) -> str:
        if not self.found.booleans:
            return ""
        names = self._listed(self.found.booleans)
        return f"the boolean columns {names} would come back with each row's own outcome"

    def _unread(self) -> str:
        if not self.found.unread:
            return ""
        return f"the text columns {self._listed(self.found.unread)} would stay as they are"

    def _offer(self) -> str:
        """What it gives to paste leaves no column raw that the message has not named."""
        found = self.found
        wanted = {*self.smoothed, *found.booleans}
        sure = wanted.difference(found.named, found.integers)
        more = wanted.difference(found.named) if found.integers else wanted
        paste = self._pasted(sure or more or wanted)
        if not (paste and self.names_all):
            return self._offer_in_words()
        if not sure:
            return f"to smooth them all the same, give columns={paste}"
        offer = f"give columns={paste} to smooth only those"
        if found.texts:
            offer = f"or {offer}"
        if more not in (sure, set()) and (second := self._pasted(more)):
            offer += f", or columns={second}"
        return offer

    def _offer_in_words(self) -> str:
        if self.request.keeps_the_rest and not (self.found.texts or self.request.appends):
            return 'give suffix="_ewa" to append the results, or choose with columns='
        return "choose what to smooth with columns="

    def _pasted(self, positions: set[int]) -> str:
        """Code for these columns, if there is room."""
        host = self.host
        labels = list(map(plain, host.labels_at(sorted(positions))))
        if len(repr(labels)) <= self.room:
            return repr(labels)
        code = host.code_for(positions, self.request.keys)
        return code if len(code) <= self.room + 30 else ""

    def _listed(self, positions: list[int]) -> str:
        labels = list(map(plain, self.host.labels_at(positions)))
        if len(repr(labels)) <= self.room:
            return repr(labels)
        self.names_all = False
        names = [repr(labels[0])[: self.room]]
        while len(names) < len(labels) and len(f"{names}{labels[len(names)]!r}") < self.room:
            names.append(repr(labels[len(names)]))
        rest = len(labels) - len(names)
        return f"[{', '.join(names)}{f' and {rest:,} more' if rest else '...'}]"
