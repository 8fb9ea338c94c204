"""Figures. They are built without pyplot, so they need no display and change no global state."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING

from dentropy.errors import MissingExtraError, OptionError
from dentropy.output import write_atomically

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise MissingExtraError('plots need matplotlib: install it, or dentropy\'s "plot" extra') from error

if TYPE_CHECKING:
    from dentropy.result import Result

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def check_target(target: str | os.PathLike[str]) -> str:
    """The image format that a file name asks for."""
    kind = os.path.splitext(target)[1][1:].lower()
    if kind not in _FORMATS:
        raise OptionError(f"a plot's file name must end in .{', .'.join(_FORMATS)}")
    return kind


def save(figure: Figure, target: str | os.PathLike[str]) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=check_target(target), dpi=120)
    write_atomically(target, image.getvalue())


def plot_result(result: Result) -> Figure:
    """The per-k curve with the estimate and its interval, above the weights."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.axhspan(*result.confidence_interval(), color="C1", alpha=0.2, linewidth=0, label="95% interval")
    above.axhline(result.value, color="C1", label="estimate")
    above.plot(result.k_values, result.per_k, "o-", color="C0", label="each k alone")
    above.set(title=result.headline, ylabel=result.unit or result.measure)
    above.legend()

    below.axhline(0, color="0.7", linewidth=0.8)
    for term in result.terms:
        below.plot(result.k_values, term.weights, "o-", markersize=4, label=term.name)
    if 1 < len(result.terms) <= 6:
        for text in below.legend(fontsize="small").get_texts():
            text.set_parse_math(False)
    below.set(xlabel="neighbour rank k", ylabel="weight")
    return figure
