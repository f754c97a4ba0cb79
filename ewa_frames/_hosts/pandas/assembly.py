"""Puts results into a pandas frame, with no copy of them or of its other columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call.host import FRAME_MAKERS, Label, Matrices
from ewa_frames._hosts.pandas import private
from ewa_frames._hosts.pandas.private import Values
from ewa_frames._jit import Indices
from ewa_frames._tuning import thresholds

Piece = tuple[int | Indices, Values]  # results for the column at a position, or for several

_TEXT = pd.Index([""]).dtype
_FRAGMENTED = 100  # columns added one by one at which pandas warns


def replaced(frame: pd.DataFrame, pieces: list[Piece]) -> pd.DataFrame:
    positions, values = pieces[0]
    if _is_every_column(positions, frame) and isinstance(values, np.ndarray):
        block = values if values.ndim == 2 else values[:, None]
        out = pd.DataFrame(block, frame.index.view(), frame.columns.view(), copy=False)
        return private.finalized(out, frame)
    out = frame.assign()  # a copy that shares the columns where pandas can do so safely
    if len(pieces) > thresholds.MANY_REPLACED:
        return _rebuilt(out, pieces)
    for positions, values in pieces:
        private.replace(out, positions, values)
    return out


def _is_every_column(positions: int | Indices, frame: pd.DataFrame) -> bool:
    if type(frame) is not pd.DataFrame:  # whose constructor may take other arguments
        return False
    if isinstance(positions, int):
        return len(frame.columns) == 1
    return positions.tolist() == list(range(len(frame.columns)))  # type: ignore[no-any-return]


def _rebuilt(frame: pd.DataFrame, pieces: list[Piece]) -> pd.DataFrame:
    new: dict[int, object] = {}
    for positions, values in pieces:
        if isinstance(positions, int):
            new[positions] = values
        else:
            new.update(zip(positions, np.asarray(values).T, strict=True))
    columns = {i: new[i] if i in new else frame.iloc[:, i] for i in range(frame.shape[1])}
    out = private.frame_maker(frame)(columns, index=frame.index, copy=False)
    out.columns = frame.columns
    return private.finalized(out, frame)


def joined(frame: pd.DataFrame, labels: list[Label], results: Sequence[Values]) -> pd.DataFrame:
    """The frame with more columns."""
    are_single = all(values.ndim == 1 for values in results)
    if are_single and _takes_one_by_one(frame.columns, len(results)):
        out = frame.assign()
        for label, values in zip(labels, results, strict=True):
            private.append(out, label, values)
        return out
    blocks: Sequence[object] = [dict(enumerate(results))] if are_single else results
    parts = [private.frame_maker(frame)(block, frame.index, copy=False) for block in blocks]
    out = pd.concat([_lax(frame), *parts], axis=1, ignore_index=True)
    out.columns = frame.columns.append(pd.Index(labels)).set_names(frame.columns.names)
    return private.finalized(out, frame)


def _takes_one_by_one(labels: pd.Index, count: int) -> bool:
    """Only labels of text keep their type that way."""
    few = count <= thresholds.FEW_RESULTS and len(labels) < _FRAGMENTED - thresholds.FEW_RESULTS
    return few and labels.dtype == _TEXT and labels.inferred_type == "string"


def _lax(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, ready for labels that repeat on the way to a result."""
    if frame.flags.allows_duplicate_labels:
        return frame
    return frame.set_flags(allows_duplicate_labels=True)


def of_matrices(
    frame: pd.DataFrame, new: Matrices, blocks: Sequence[Values], kept: list[int]
) -> pd.DataFrame:
    """`blocks` are the matrices' values in their final dtypes."""
    names = frame.columns[[*new.sources]] if new.sources else pd.Index(new.names)
    labels = names if new.labels == new.names else pd.Index(new.labels)
    parts = [private.frame_maker(frame)(block, copy=False) for block in blocks]
    if kept:
        keys = _lax(frame.iloc[:, kept]).reset_index(drop=True)
        parts.insert(0, keys.take(new.places()[0]).reset_index(drop=True))
        labels = _with_levels(keys.columns, labels.nlevels).append(labels)
    out = pd.concat(parts, axis=1, ignore_index=True) if len(parts) > 1 else parts[0]
    out.index = _crossed(frame.index, names)
    out.columns = labels
    return private.finalized(out, frame)


def _with_levels(labels: pd.Index, count: int) -> pd.Index:
    blanks = ("",) * (count - labels.nlevels)
    if not blanks:
        return labels
    filled = [label if isinstance(label, tuple) else (label, *blanks) for label in labels]
    return pd.MultiIndex.from_tuples(filled)


def _crossed(rows: pd.Index, names: pd.Index) -> pd.MultiIndex:
    """Each row's labels with each name."""
    outer, inner = map(_as_levels, (rows, names))
    codes = [np.repeat(level, len(names)) for level in outer.codes]
    codes += [np.tile(level, len(rows)) for level in inner.codes]
    levels = [*outer.levels, *inner.levels]
    return pd.MultiIndex(levels, codes, names=[*outer.names, *inner.names], verify_integrity=False)  # type: ignore[arg-type]


def _as_levels(index: pd.Index) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([index]) if index.nlevels == 1 else index  # type: ignore[return-value]


def _from_table(table: pa.Table, labels: list[Label]) -> pd.DataFrame:
    """Values that pandas would round stay in Arrow."""
    fine = {pa.time64("ns"): pd.ArrowDtype(pa.time64("ns"))}
    frame: pd.DataFrame = table.to_pandas(types_mapper=fine.get)
    for position, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            frame.isetitem(position, pd.arrays.ArrowExtensionArray(column))
    return frame.set_axis(labels, axis=1)


FRAME_MAKERS["pandas"] = _from_table
