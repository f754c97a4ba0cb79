"""Curves for several decays or groups, over the raw points."""

from typing import Any, Literal, Unpack

from ewa_frames._options.declared import Beta, Numbers, Options
from ewa_frames._options.help import documented
from ewa_frames._options.synonyms import in_own_words
from ewa_frames._tools.extras import require
from ewa_frames._tools.plotting import chart
from ewa_frames._tools.plotting.curves import Curves
from ewa_frames.decay import SPELLINGS


def plot(
    data: Any,
    beta: Beta = None,
    bias_correct: bool = True,
    *,
    statistic: str = "mean",
    other: Any = None,
    q: Numbers = None,
    x: Any = None,
    band: float | None = None,
    overlay: bool = False,
    title: str | None = None,
    figsize: tuple[float, float] | None = None,
    logy: bool | Literal["sym"] = False,
    ylim: tuple[float | None, float | None] | None = None,
    ax: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Draws a statistic for each decay, over the raw points if it is on their scale.

    Each group and column gets a panel. With `overlay`, the groups share one, or the columns do if
    there are no groups. `band` shades so many standard deviations of the earlier rows, and marks
    the points outside. The default decays are 0.5, 0.9 and 0.98, or 0.9 alone with `overlay`,
    `band` or `q`. Returns the Matplotlib axes, as an array if there are several.

    >>> import pandas as pd
    >>> ax = pd.Series([3, 5, 4, 6, 5, 7]).ewa.plot(halflife=[1, 7])
    >>> ax.get_legend().get_texts()[-1].get_text()
    'half-life 7'
    """
    require("matplotlib.pyplot", "notebook")
    from ewa_frames._tools.plotting import drawing

    given: dict[str, object] = {"beta": beta, "other": other, "q": q, **options}
    if bias_correct is not True:
        given["bias_correct"] = bias_correct
    given = in_own_words(statistic, given)
    if all(given.get(name) is None for name in SPELLINGS):
        given["beta"] = 0.9 if overlay or band or q is not None else [0.5, 0.9, 0.98]
    look = drawing.Look(title, figsize, logy, ylim)
    curves = Curves(data, statistic, given, band)
    return drawing.draw(chart.decide(data, curves, x, overlay), look, ax)


documented(plot)
