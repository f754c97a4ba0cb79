"""The table of options is whole, and true to the code that reads it."""

import string

import pytest

import ewa_frames
from ewa_frames._options import declared, traits
from ewa_frames._options.parse import parse
from ewa_frames._options.refusals import _words
from ewa_frames._options.table import CALLS, FOREIGN, OPTIONS, OVERLAPS, PLACES, REFUSALS
from ewa_frames._statistics import STATISTICS

TRAITS = [*OPTIONS, *CALLS, *PLACES, *OVERLAPS, *traits.OF_STATISTICS, *traits.OF_SETTINGS]


def test_each_row_names_only_what_exists():
    assert len(set(TRAITS)) == len(TRAITS)
    words = {*OPTIONS, *_words(parse("mean", {"beta": 0.5}).settings), "subject", "beside", None}
    for refusal in REFUSALS:
        assert {refusal.subject, *refusal.beside, *refusal.unless} <= {*TRAITS}
        assert {field for _, field, _, _ in string.Formatter().parse(refusal.why)} <= words
    assert {foreign.helps for foreign in FOREIGN.values()} <= {None, *traits.OF_STATISTICS}


def test_type_checkers_know_every_option():
    positional = {"beta", "bias_correct", "other"}
    assert {*declared.AnyOptions.__annotations__, *positional} == {*OPTIONS}
    assert {*declared.OneDecay.__annotations__} == {*declared.Options.__annotations__}


def test_a_window_is_refused_for_a_statistic_that_does_not_merge(monkeypatch):
    stubborn = STATISTICS["sum"]._replace(name="stubborn", merges=False)
    monkeypatch.setitem(STATISTICS, "stubborn", stubborn)
    with pytest.raises(TypeError, match="those of stubborn do not merge: leave out window"):
        ewa_frames.agg([8, 4], ["mean", "stubborn"], 0.5, window=2)
    assert ewa_frames.agg([8, 4], ["mean", "stubborn"], 0.5)[:, 1].tolist() == [8, 8]
