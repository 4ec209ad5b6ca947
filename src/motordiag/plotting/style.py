"""One style for every figure, saved as a small PNG whose bytes depend only on its content."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from noto_cjk_sans_jp_regular import FONT_PATH
from PIL import Image

INK, FAINT = "#1f2933", "#9aa5b1"
COLOURS = (
    *("#2166ac", "#e08214", "#1b9e77", "#d6334c", "#8e63b8"),
    *("#8c613c", "#e377c2", "#52606d", "#a6a81e", "#17becf"),
)
STYLE: dict[str, Any] = {
    # DejaVu has Greek and Cyrillic. Each Noto variant has Chinese, Japanese and Korean.
    "font.family": ["DejaVu Sans", "Noto Sans CJK JP"],
    "font.size": 8,
    # Labels are users' text. A log axis therefore needs a plain formatter, such as "{x:g}".
    "text.parse_math": False,
    "text.color": INK,
    "figure.dpi": 100,
    "figure.titlesize": 10,
    "figure.labelsize": 8,
    "axes.titlesize": 8.5,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#e4e7eb",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
}
TARGET_FILE_BYTES = 100_000
PALETTE_SIZES = (255, 96, 48)
CHARACTER_WIDTH_EM = 0.58  # on average

font_manager.fontManager.addfont(str(FONT_PATH))


@contextmanager
def create_figure(title: str, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of `width` × `height` inches. `STYLE` applies only inside the block."""
    with style.context(["default", STYLE]):
        figure = Figure((width, height), layout="constrained")
        FigureCanvasAgg(figure)
        figure.suptitle(wrap_text(title, width - 0.2, font_size=STYLE["figure.titlesize"]))
        yield figure


def save_figure(figure: Figure, path: Path) -> None:
    """Write an indexed PNG without metadata, with fewer colours if it exceeds the target size."""
    with style.context(["default", STYLE]):
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
    rgba = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    image = Image.fromarray(rgba).convert("RGB")
    white_mask = Image.fromarray(rgba[..., 0] & rgba[..., 1] & rgba[..., 2] == 255)
    for palette_size in PALETTE_SIZES:
        content = BytesIO()
        indexed = image.quantize(palette_size, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
        # White gets its own palette entry, or pale colours would tint the background.
        palette = indexed.getpalette() or []
        indexed.putpalette([*palette, 255, 255, 255])
        indexed.paste(len(palette) // 3, mask=white_mask)
        indexed.save(content, "PNG")
        if content.tell() < TARGET_FILE_BYTES:
            break
    path.write_bytes(content.getvalue())


def wrap_text(text: str, width: float, *, font_size: float) -> str:
    """Return `text` in lines of at most `width` inches, for a `font_size` in points.

    Matplotlib's own wrapping would parse dollar signs as mathtext.
    """
    column_count = 72 * width / (CHARACTER_WIDTH_EM * font_size)
    line_length = max(1, int(column_count * len(text) / max(1, count_columns(text))))
    return "\n".join(textwrap.fill(line, line_length) for line in text.splitlines())


def count_columns(text: str) -> int:
    """Return the display width of `text`, in which an East Asian character takes two columns."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)
