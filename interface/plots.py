"""A curve as a figure: the generalization error above the overlaps, with the transitions."""

import io
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import LineStyleType

from replicakit import api, inputs
from replicakit.files import write_atomically
from replicakit.results import Curve, Solution

_BLUE, _ORANGE, _INK, _SHADE = "#0072B2", "#D55E00", "#222222", "#F0E442"  # colour-blind safe
_STYLES: dict[tuple[bool, bool], tuple[str, float, LineStyleType]] = {  # by (optimal, stable)
    (True, True): ("Bayes-optimal", 2.2, "-"),
    (False, True): ("stable, not optimal", 1.0, "-"),
    (False, False): ("unstable", 1.0, (0, (3, 2))),
}


def _with_transitions(curve: Curve) -> list[Solution]:
    """The curve's points and more around each transition, so that its branches meet."""
    loads = [point.alpha for point in curve.points]
    offsets = [side * x for side in (1, -1) for x in (1e-8, 1e-4, 4e-4, 1e-3, 2e-3, 4e-3)]
    near = {float(each) * (1 + x) for each in curve.thresholds for x in offsets}
    inside = [alpha for alpha in near if min(loads) < alpha < max(loads)]
    extra = api.curve(curve.model, inside).points if inside else ()
    return sorted([*curve.points, *extra], key=lambda point: point.alpha)


def _draw(
    axes: Axes, points: Sequence[Solution], value: Callable[[Solution], float], colour: str
) -> None:
    for branch, stable in dict.fromkeys((point.branch, point.stable) for point in points):
        members = [p for p in points if (p.branch, p.stable) == (branch, stable)]
        for optimal, group in itertools.groupby(members, key=lambda point: point.optimal):
            run = list(group)
            _, width, dashes = _STYLES[optimal, stable]
            axes.plot(
                [point.alpha for point in run],
                [value(point) for point in run],
                color=colour,
                linewidth=width,
                linestyle=dashes,
                marker="." if len(run) == 1 else "",
            )


def _mark_transitions(top: Axes, bottom: Axes, curve: Curve) -> None:
    """Labels stand above the frame, spread out where transitions are close together."""
    marks = [
        (float(value), [t.name for t in group])
        for value, group in itertools.groupby(curve.thresholds, key=lambda t: t.value)
    ]
    low, high = top.get_xlim()
    places = [(load - low) / (high - low) for load, _ in marks]
    for _ in range(50):
        for i in range(len(places) - 1):
            overlap = max(0.0, 0.2 - (places[i + 1] - places[i])) / 2
            places[i], places[i + 1] = places[i] - overlap, places[i + 1] + overlap
        places = [min(max(place, 0.06), 0.94) for place in places]
    for (load, names), place in zip(marks, places, strict=True):
        for axes in (top, bottom):
            axes.axvline(load, color="0.45", linewidth=0.7, linestyle=":")
        top.annotate(
            "\n".join([*names, f"{load:.4f}"]),
            xy=(load, 1),
            xycoords=("data", "axes fraction"),
            xytext=(place, 1.07),
            textcoords="axes fraction",
            horizontalalignment="center",
            verticalalignment="bottom",
            fontsize=8,
            arrowprops={
                "arrowstyle": "-",
                "color": "0.45",
                "linewidth": 0.7,
                "relpos": (0.5, 0),
                "shrinkA": 0,
                "shrinkB": 0,
            },
        )


def _shade_hard_phase(panels: Sequence[Axes], points: Sequence[Solution]) -> bool:
    best = [point for point in points if point.optimal]
    for easy, group in itertools.groupby(best, key=lambda point: point.uninformed):
        run = list(group)
        for axes in () if easy else panels:
            axes.axvspan(run[0].alpha, run[-1].alpha, color=_SHADE, alpha=0.25, linewidth=0)
    return not all(point.uninformed for point in best)


def plot(curve: Curve, path: str | os.PathLike[str] | None = None) -> Figure:
    """Draw the curve, and save it if there is a path: .png, .pdf or .svg."""
    file_format = None if path is None else inputs.require_picture(Path(path))
    points, model = _with_transitions(curve), curve.model
    figure = Figure(figsize=(5.6, 6.2), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    _draw(top, points, lambda point: point.generalization_error.value, _INK)
    if model.regime:
        overlaps = {"$q_d$": lambda p: p.q_d.value, "$q_a$": lambda p: p.q_a.value}
    else:
        overlaps = {"$q_{11}$": lambda p: p.q.value[0, 0], "$q_{12}$": lambda p: p.q.value[0, 1]}
    keys = []
    for (label, value), colour in zip(overlaps.items(), (_BLUE, _ORANGE), strict=True):
        _draw(bottom, points, value, colour)
        keys.append(Line2D([], [], color=colour, linewidth=2.2, label=label))
    bottom.legend(handles=keys, frameon=False, loc="center left")

    drawn = {(point.optimal, point.stable) for point in points}
    legend: list[Line2D | Patch] = [
        Line2D([], [], color=_INK, label=label, linewidth=width, linestyle=dashes)
        for key, (label, width, dashes) in _STYLES.items()
        if key in drawn
    ]
    if _shade_hard_phase((top, bottom), points):
        legend.append(Patch(color=_SHADE, alpha=0.25, linewidth=0, label="hard phase"))
    figure.legend(handles=legend, loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    if points[0].alpha < points[-1].alpha:
        top.set_xlim(points[0].alpha, points[-1].alpha)
    _mark_transitions(top, bottom, curve)
    top.set_ylabel(r"generalization error $\mathbb{E}(\hat y - y)^2/2$")
    bottom.set_ylabel("overlap")
    bottom.set_xlabel(r"load $\alpha/K$" if model.regime == "large" else r"load $\alpha$")
    for axes in (top, bottom):
        axes.minorticks_on()
        axes.tick_params(which="both", direction="in", top=True, right=True)
    figure.suptitle(str(model), fontsize=11, parse_math=False)
    if path is not None:
        content = io.BytesIO()
        figure.savefig(content, format=file_format, dpi=200)
        write_atomically(Path(path), content.getvalue())
    return figure
