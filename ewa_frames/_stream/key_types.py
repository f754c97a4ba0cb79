"""Which types of key may follow each other in a stream, and the type that holds both."""

import contextlib

import pyarrow as pa

from ewa_frames._columns import is_text


def cast(keys: list[pa.Array], types: tuple[pa.DataType, ...]) -> list[pa.Array]:
    try:
        return [k if k.type == kind else k.cast(kind) for k, kind in zip(keys, types, strict=True)]
    except pa.ArrowInvalid as error:
        raise TypeError(
            "this chunk's group keys differ in dtype from the earlier ones, and would lose "
            f"digits ({error}). Read every chunk with the same dtype"
        ) from None


def common_type(old: pa.DataType, new: pa.DataType) -> pa.DataType:
    if new == old:
        return old
    if pa.types.is_nested(new) or isinstance(new, pa.BaseExtensionType | pa.DictionaryType):
        raise TypeError(
            f"a stream's group keys must be text, numbers or times; got {new}. Convert them first"
        )
    if getattr(old, "tz", None) and getattr(new, "tz", None):  # an instant is the same in any zone
        new = pa.timestamp(new.unit, old.tz)
    kinds = [old, new]
    if any(map(pa.types.is_decimal, kinds)):  # Arrow would allow an integer one digit too few
        kinds = [pa.decimal128(20) if pa.types.is_integer(kind) else kind for kind in kinds]
    if _mix_exactly(old, new):
        with contextlib.suppress(pa.ArrowException):
            schemas = [pa.schema({"key": kind}) for kind in kinds]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    raise TypeError(
        f"a group key is {new} in this chunk, but was {old} before, so no group would match. Read "
        "every chunk with the same dtype"
    )


def _mix_exactly(old: pa.DataType, new: pa.DataType) -> bool:
    """Arrow would turn text into bytes, and round a decimal to a float."""
    kinds = old, new
    if pa.null() in kinds:
        return True
    rounds = any(map(pa.types.is_decimal, kinds)) and any(map(pa.types.is_floating, kinds))
    return is_text(old) == is_text(new) and not rounds
