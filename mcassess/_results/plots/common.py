"""Axes and labels."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

_TITLE_LENGTH = 60
_LONGEST_NAME = 32


def text(label: Any) -> str:
    """Users' names are not TeX, and a leading underscore would hide one from a legend."""
    escaped = str(label).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def choice_and_axes(first: Any, ax: Any) -> tuple[Any, Any]:
    """So that `result.plot(ax)` works where the first argument chooses what to draw."""
    if isinstance(first, Axes):
        return None, first
    return first, ax


def axes(ax: Any, x: str, y: str, title: str = "", counted_x: bool = False, height: float = 4.2) -> Any:
    if isinstance(ax, str):
        raise ValueError(f"ax={ax!r} is not a set of axes. To choose a picture, give kind={ax!r}.")
    if ax is None:
        ax = plt.subplots(figsize=(7, height), layout="constrained")[1]
    ax.set(xlabel=text(x), ylabel=text(y), title=text(textwrap.fill(title, _TITLE_LENGTH)))
    ax.spines[["top", "right"]].set_visible(False)
    if counted_x:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def height_for(rows: int) -> float:
    return 1.6 + 0.24 * rows


def name_rows(ax: Any, names: Any) -> None:
    """The first is at the top."""
    short = [
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in map(str, names)
    ]
    ax.set_yticks(range(len(short)), map(text, short))
    ax.set_ylim(max(1, len(short)) - 0.5, -0.5)


def dots(ax: Any, values: Any, lower: Any = None, upper: Any = None) -> Any:
    """A Series in rows, with any intervals."""
    places = range(len(values))
    if lower is not None:
        ax.hlines(places, lower, upper, color="C0")
    ax.plot(values.to_numpy(), places, "o", color="C0", markersize=5, clip_on=False)
    name_rows(ax, values.index)
    return ax


def legend_beside(ax: Any) -> None:
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


def style_of(place: int) -> dict[str, str]:
    """A procedure's, by its place among them all. Markers and dashes tell them apart without colour."""
    return {
        "color": f"C{place}",
        "marker": "osD^vPX"[place % 7],
        "linestyle": ("-", "--", "-.", ":")[place % 4],
    }


def band(ax: Any, x: Any, rows: Any, label: str, **style: Any) -> None:
    """A line of `estimate`, within two of `mcse`."""
    estimate = rows["estimate"]
    style["marker"] = style.get("marker", "o") if len(x) < 25 else ""
    (line,) = ax.plot(x, estimate, markersize=3, label=text(label), **style)
    margin = 2 * rows["mcse"]
    ax.fill_between(x, estimate - margin, estimate + margin, color=line.get_color(), alpha=0.2, linewidth=0)
