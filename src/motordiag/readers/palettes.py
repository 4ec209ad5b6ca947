"""False-colour palettes, and the mapping from colours to levels 0 to 255."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.content import Frames, Palette

_BNUT_PATH = Path(__file__).with_name("bnut-palette.csv")
_MAX_COLOURS = 4096
_DETECTED_PALETTES = (
    "bnut",
    *(f"COLORMAP_{name}" for name in ("INFERNO", "MAGMA", "PLASMA", "VIRIDIS", "TURBO", "JET")),
)
# Distances are in RGB, from a pixel to the nearest colour of a palette.
_MAX_NAMED_DISTANCE = 12  # the mean for a given palette; tolerates JPEG loss and overlaid text
_MAX_DETECTED_DISTANCE = 6  # the mean for a detected palette
_MIN_DISTANCE_RATIO = 3  # of the second-best palette to the best
_COLOURS_PER_BLOCK = 4096  # colours compared with a palette at once, which bounds the memory


def load_palette(palette: str | Palette) -> np.ndarray:
    """Return uint8 colours (n, 3), coldest first, for a name, a CSV file or a list of colours.

    Names are `bnut`, Matplotlib's (`inferno`) and OpenCV's (`COLORMAP_JET`).
    """
    if not isinstance(palette, str):
        return _validate_colours(np.array(palette), "the `palette` option")
    if Path(palette).suffix.lower() in (".csv", ".txt"):
        return _read_palette_csv(Path(palette))
    return _load_named_palette(palette)


@cache
def _load_named_palette(name: str) -> np.ndarray:
    if name == "bnut":
        return _read_palette_csv(_BNUT_PATH)
    if name.startswith("COLORMAP_"):
        import cv2

        if hasattr(cv2, name):
            ramp = np.arange(256, dtype=np.uint8)[np.newaxis]
            return cv2.applyColorMap(ramp, getattr(cv2, name))[0, :, ::-1]
    from matplotlib import colormaps

    if name in colormaps:
        return colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3]
    raise MotordiagError(
        f"the `palette` option {name!r} names no palette. Give bnut, a Matplotlib name such as "
        "inferno, an OpenCV name such as COLORMAP_JET, or a CSV file of red, green and blue."
    )


def _read_palette_csv(path: Path) -> np.ndarray:
    if not path.is_file():
        raise MotordiagError(f"the `palette` file {path} does not exist.")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = [re.findall(r"[-+\d.eE]+", line) for line in lines if re.match(r'[\s"]*-?\d', line)]
    try:
        colours = np.array(rows, dtype=float)
    except ValueError:
        colours = np.empty(0)
    is_fractional = colours.size > 0 and colours.max() <= 1
    return _validate_colours(
        colours * 255 if is_fractional else colours, f"the `palette` file {path}"
    )


def _validate_colours(colours: np.ndarray, source: str) -> np.ndarray:
    has_shape = colours.shape[1:] == (3,) and 2 <= len(colours) <= _MAX_COLOURS
    if not has_shape or colours.min() < 0 or colours.max() > 255:
        raise MotordiagError(
            f"{source} must list 2 to {_MAX_COLOURS:,} colours, coldest first, each as red, green "
            "and blue from 0 to 255."
        )
    return colours.round().astype(np.uint8)


def map_colours_to_levels(stack: np.ndarray, palette: str | Palette | None) -> Frames:
    """Return uint8 levels (frames, height, width) for RGB `stack` (frames, height, width, 3).

    The palette is detected if `palette` is None.
    """
    palette = palette or _detect_palette(stack)
    colours = load_palette(palette)
    level_by_index = np.linspace(0, 255, len(colours)).round().astype(np.uint8)
    # A frame has few distinct colours, so each is looked up once. Unused pages cost no memory.
    level_by_code = np.empty(2**24, np.uint8)
    levels = np.empty(stack.shape[:3], np.uint8)
    for number, frame in enumerate(stack):
        codes = _pack_colours(frame)
        distinct, counts = np.unique(codes, return_counts=True)
        indices, distances = _find_nearest_colours(distinct, colours)
        if np.average(distances, weights=counts) > _MAX_NAMED_DISTANCE:
            name = f"the palette {palette}" if isinstance(palette, str) else "the given palette"
            raise MotordiagError(
                f"the colours of frame {number + 1} do not match {name}. "
                "Set the `palette` option to the one that the camera used."
            )
        level_by_code[distinct] = level_by_index[indices]
        levels[number] = level_by_code.take(codes)
    return Frames(levels, "level", palette)


def _detect_palette(stack: np.ndarray) -> str:
    frames = stack[:: max(1, len(stack) // 8)]
    stride = max(1, round((frames.size / 3 / _COLOURS_PER_BLOCK) ** 0.5))
    distinct, counts = np.unique(_pack_colours(frames[:, ::stride, ::stride]), return_counts=True)
    distances = {}
    for name in _DETECTED_PALETTES:
        distances[name] = np.average(
            _find_nearest_colours(distinct, load_palette(name))[1], weights=counts
        )
        if distances["bnut"] == 0:  # no other palette shares a colour, so skip importing OpenCV
            return name
    best, second = sorted(distances, key=distances.__getitem__)[:2]
    if distances[best] >= min(_MAX_DETECTED_DISTANCE, distances[second] / _MIN_DISTANCE_RATIO):
        raise MotordiagError(
            "is in colour, and matches no known palette clearly. Set the `palette` option to the "
            "name or CSV file of the camera's palette, or export grey or radiometric frames."
        )
    return best


def _pack_colours(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = (pixels[..., colour].astype(np.int32) for colour in range(3))
    return red << 16 | green << 8 | blue


def _find_nearest_colours(codes: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the nearest palette colour, and its distance, for each packed colour."""
    points = np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(np.float32)
    targets = colours.astype(np.float32)
    half_norms = (targets**2).sum(axis=1) / 2
    blocks = np.split(points, range(_COLOURS_PER_BLOCK, len(points), _COLOURS_PER_BLOCK))
    indices = np.concatenate([(block @ targets.T - half_norms).argmax(axis=1) for block in blocks])
    return indices, np.linalg.norm(points - targets[indices], axis=1)
