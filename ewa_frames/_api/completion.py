"""Tab completion in IPython and Jupyter, for what their own completers cannot see.

Jedi reads the libraries' source, which has no `.ewa`, and neither completer will run `pl.col("x")`
to find out. This goes by the text before the cursor, and runs none of it.
"""

import inspect
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from ewa_frames._api.accessor import CALLS, Accessor, Places, class_for

if TYPE_CHECKING:
    from IPython.core.completer import CompletionContext, SimpleMatcherResult

_TOKENS = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|\w+|\S""")
_QUOTES = ("'", '"')
_ONE_COLUMN = '["name"]'

# The steps of an expression: `pl.col("x").ewa` is ["pl", "col", "(", "ewa"].
Chain = list[str]


class Cursor(NamedTuple):
    chain: Chain  # the expression that ends at the cursor
    callee: Chain  # what the innermost open bracket follows, with that bracket
    previous: str  # the last token


class Offer(NamedTuple):
    names: list[str]
    kind: str  # in IPython's words
    whole: bool = False  # whether nothing else could stand here


def install() -> None:
    """Adds the matcher to a running IPython, if that is version 8.6 or newer."""
    completer = sys.modules.get("IPython.core.completer")
    shell = sys.modules["IPython"].get_ipython() if hasattr(completer, "context_matcher") else None
    if completer is None or shell is None:
        return

    def match(context: "CompletionContext") -> "SimpleMatcherResult":
        earlier = context.full_text.split("\n")[: context.cursor_line]
        text = "\n".join([*earlier, context.text_until_cursor])
        typed = re.split(r"\W", context.text_until_cursor)[-1]
        names, kind, whole = _offer(_read(text.removesuffix(typed)), shell.user_ns)
        found = [completer.SimpleCompletion(n, type=kind) for n in names if n.startswith(typed)]
        return {"completions": found, "matched_fragment": typed, "suppress": whole}

    shell.Completer.custom_matchers.append(completer.context_matcher(identifier=__name__)(match))


def _read(text: str) -> Cursor:
    chain: Chain = []
    opened: list[Chain] = []
    before = previous = ""
    for token in _TOKENS.findall(text):
        if token.startswith("#") and not text.endswith(token):
            continue
        if token in "([{":
            opened.append([*chain, token])
            chain = []
        elif token in ")]}" and opened:
            chain = opened.pop()
            if before == "[" and previous.startswith(_QUOTES):
                chain[-1] = _ONE_COLUMN
        elif token.isidentifier():
            chain = [*chain, token] if previous == "." else [token]
        elif token != ".":
            chain = []
        before, previous = previous, token
    return Cursor(chain, opened[-1] if opened else [], previous)


def _offer(cursor: Cursor, variables: Mapping[str, object]) -> Offer:
    match cursor:
        case Cursor([*data, "ewa"], _, ".") if _may_be_data(data):
            accessor = class_for(_places_of(data, variables))(None)
            return Offer(dir(accessor), "function", whole=True)
        case Cursor([_, _, *_] as data, _, ".") if _places_of(data, variables):
            return Offer(["ewa"], "property")
        case Cursor(_, [*data, "ewa", "("], "(" | ",") if _may_be_data(data):
            return _options("mean", _places_of(data, variables))
        case Cursor(_, [*data, "ewa", call, "("], "(" | ",") if (
            _may_be_data(data) and call in CALLS
        ):
            return _options(call, _places_of(data, variables))
    return Offer([], "")


def _may_be_data(chain: Chain) -> bool:
    return bool(chain) and chain[-1] != "reference"  # whose `ewa` is a plain function


def _options(call: str, places: Places) -> Offer:
    method = getattr(class_for(places)(None), call)
    return Offer([f"{name}=" for name in inspect.signature(method).parameters], "param")


def _places_of(chain: Chain, variables: Mapping[str, object]) -> Places:
    """What the text shows of the kind of data. Where it shows nothing, every option is offered."""
    accessor = getattr(type(variables.get(chain[0])), "ewa", None)
    places = accessor.places if isinstance(accessor, Accessor) else ()
    match chain:
        case ["col", "(", *_] | [_, "col", "(", *_]:
            return ("an expression",)
        case _ if len(chain) == 1 or "an expression" in places:
            return places
        case [_, step] if places and step == _ONE_COLUMN:
            return (*places, "a series")
        case [_, "groupby", "(", *selection] if places and selection in ([], ["["]):
            return (*places, "a groupby")
        case [_, "groupby", "(", step] if places and step == _ONE_COLUMN:
            return (*places, "a groupby", "a series")
    return ()
