"""The look that all figures share."""

import contextlib
import io
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from rhosim.scripts.plots.boxes import tell_of_boxes
from rhosim.scripts.plots.fonts import give_every_letter_a_font

# Okabe & Ito's colours, which stay apart under colour blindness, and two more of Tol's.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#222222", "#888888", "#E6E6E6"
_PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, "#999933", "#882255", GREY)
_OF_ESTIMATOR = {
    label: colour
    for colour, labels in {
        BLUE: "pearson unpooled",
        ORANGE: "pearson_plus_one ml_wald spearman_correction scanned_only unattenuated",
        GREEN: "anderson ml ml_profile mv_shrinkage hierarchical raju",
        RED: "tempered penalized bayes empirical_bayes",
        PURPLE: "anderson_ml ml_fisher reml prior_only",
        SKY: "uncensored univariate_shrinkage",
        INK: "latent posterior",
    }.items()
    for label in labels.split()
}
MARKERS = "os^Dv<>PX*"

_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 7),
    "axes.titley": 1.0,  # saves matplotlib a search for room
    "axes.titlepad": 5,
    "axes.xmargin": 0.04,
    "axes.ymargin": 0.07,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.5,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "pdf.fonttype": 3,
    "savefig.dpi": 130,
}


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def image_bytes(figure: Figure, kind: str) -> bytes:
    tell_of_boxes(give_every_letter_a_font(figure))
    return saved(figure, kind)


def saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    options = {"pdf": {"metadata": {"CreationDate": None}}, "png": {"pil_kwargs": {"compress_level": 3}}}
    figure.savefig(buffer, format=kind, **options.get(kind, {}))  # type: ignore[arg-type]
    return buffer.getvalue()


def colours(labels: Iterable[str]) -> dict[str, str]:
    """A built-in estimator has its colour everywhere; others take those that are left."""
    labels = list(labels)
    chosen = dict[str, str]()
    for label in labels:
        if label in _OF_ESTIMATOR and _OF_ESTIMATOR[label] not in chosen.values():
            chosen[label] = _OF_ESTIMATOR[label]
    left = [colour for colour in _PALETTE if colour not in chosen.values()] or list(_PALETTE)
    others = [label for label in labels if label not in chosen]
    return chosen | {label: left[index % len(left)] for index, label in enumerate(others)}


def shades(count: int) -> list[str]:
    """Colours for ordered levels."""
    return [to_hex(colour) for colour in matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))]
