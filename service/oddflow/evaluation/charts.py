"""Charts, as SVG text."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from oddflow.data.arrays import Floats
from oddflow.evaluation.measures import Roc

_POINTS = np.concatenate([[0], np.geomspace(1e-3, 1, 150)])


def roc_chart(curves: Mapping[str, Roc], marks: Mapping[str, tuple[float, float]]) -> str:
    """The false-positive axis is logarithmic, since only its first few percent are usable."""
    axes = _axes("ROC", "false-positive rate", "detection rate")
    for name, curve in curves.items():
        axes.plot(_POINTS, [curve.at(rate)[1] for rate in _POINTS], label=f"{name} (AUC {curve.area:.3f})")
    for name, point in marks.items():
        axes.plot(*point, "o", color="black", label=name)
    axes.set(xscale="log", xlim=(1e-3, 1), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", fontsize="small")
    return _svg(axes)


def score_chart(groups: Mapping[str, Floats], threshold: float) -> str:
    axes = _axes("Scores", "score", "share of records")
    every = np.concatenate(list(groups.values()))
    low, high = np.quantile(every, [0.001, 0.999])
    bins = (np.geomspace if low > 0 else np.linspace)(low, high + 1e-3, 60)
    for name, scores in groups.items():
        if len(scores):
            axes.stairs(
                np.histogram(scores.clip(low, high), bins)[0] / len(scores),
                bins,
                fill=True,
                alpha=0.6,
                label=name,
            )
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    axes.set_xscale("log" if low > 0 else "linear")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return _svg(axes)


def bar_chart(title: str, unit: str, names: Sequence[str], series: Mapping[str, Sequence[float]]) -> str:
    axes = _axes(title, unit, "", height=max(3.6, 0.17 * len(names) * len(series) + 1))
    thickness = 0.8 / len(series)
    for at, (label, values) in enumerate(series.items()):
        bars = axes.barh(np.arange(len(names)) + at * thickness, values, thickness, label=label)
        axes.bar_label(bars, fmt="%.3g", padding=2, fontsize="small")
    axes.set_yticks(np.arange(len(names)) + (0.8 - thickness) / 2, names)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.grid(False, axis="y")
    if len(series) > 1:
        axes.legend(fontsize="small")
    return _svg(axes)


def _axes(title: str, x: str, y: str, height: float = 3.6) -> Axes:
    axes = Figure((6, height), layout="constrained").add_subplot(
        title=title, xlabel=x, ylabel=y, axisbelow=True
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": axes.get_title()}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
