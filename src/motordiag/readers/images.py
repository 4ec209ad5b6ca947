"""Pixel arrays → `Frames`, and the readers of PNG, BMP, JPEG, FLIR and TIFF files."""

import math
import re
import struct
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motordiag.errors import MotordiagError
from motordiag.readers.columns import is_zero_centred
from motordiag.readers.content import (
    MAX_PIXELS,
    Frames,
    ReadOptions,
    check_byte_count,
    check_frame_size,
)
from motordiag.readers.palettes import map_colours_to_levels

if TYPE_CHECKING:
    import tifffile
    from PIL import Image

MIN_FRAME_SIDE = 24
_MAX_DEAD_PIXEL_FRACTION = 0.002
_MAX_GREY_DEVIATION = 3  # levels by which lossy compression separates the colours of a grey pixel
_SEGMENT_HEADER_BYTES = 8  # b"FLIR\0", a version, the segment's number and the last number
_FLIR_RECORDS = (1, 32)  # the types of the raw image and of the calibration


def is_frame_shaped(shape: tuple[int, ...]) -> bool:
    """Return whether `shape` is that of a stack, or of a matrix with a camera's aspect ratio."""
    sides = [side for side in shape if side != 1]
    return len(sides) > 2 or (len(sides) == 2 and min(sides) >= max(MIN_FRAME_SIDE, max(sides) / 2))


def is_image(frame: np.ndarray) -> bool:
    """Return whether `frame` (height, width) shows a scene, and not a signal wrapped into rows.

    A scene is correlated along both axes. So is a tone whose period divides the width, but its
    power is concentrated at one frequency.
    """
    if frame.ndim != 2:
        return False
    centred = np.nan_to_num(frame - np.nanmean(frame, dtype=float))
    correlations = (centred[1:] * centred[:-1]).mean(), (centred[:, 1:] * centred[:, :-1]).mean()
    power = np.abs(np.fft.rfft(centred.ravel())) ** 2
    peak = int(power.argmax())
    is_scene_frequency = peak < 4 or abs(peak - len(frame)) <= 1  # a gradient along either axis
    is_tone = not is_scene_frequency and power[peak - 1 : peak + 2].sum() > 0.8 * power.sum()
    return bool(min(correlations) > 0.5 * centred.var() and not is_tone)


def convert_to_celsius(stack: np.ndarray, header: str) -> np.ndarray:
    """Return `stack` in °C if the text `header` states °F or K, or else `stack` itself."""
    prefix = r"(?:[°º(\[]|(?i:deg|units?\b[\"' ]*[=:,;\t]+))[\"' ]*"
    if re.search(rf"(?i){prefix}F\b|℉|fahrenheit", header):
        return np.asarray((stack - 32) / 1.8)
    if re.search(rf"{prefix}K\b|(?i:kelvin)", header):
        return np.asarray(stack - 273.15)
    return stack


def build_frames_from_array(stack: np.ndarray, options: ReadOptions) -> Frames:
    """Return `build_frames(stack)` for an array that only its shape suggests to be frames."""
    if stack.dtype.kind in "if" and is_zero_centred(stack[0]) and not is_image(stack[0]):
        raise MotordiagError(
            f"holds an array of shape {np.squeeze(stack).shape}, which is ambiguous: frames have "
            "that shape, but its values oscillate around zero like windows of a signal. Save a "
            "signal as samples × channels, or frames as TIFF."
        )
    return build_frames(stack, options)


def build_frames(stack: np.ndarray, options: ReadOptions) -> Frames:
    """Return `Frames` for `stack`: (frames, height, width), optionally with an RGB(A) axis."""
    if stack.size == 0 or stack.ndim > 4 or (stack.ndim == 4 and stack.shape[-1] > 4):
        raise MotordiagError(
            f"holds an array of shape {stack.shape}. Save frames × height × width, "
            "or samples × channels."
        )
    check_frame_size(*stack.shape[1:3])
    if stack.ndim == 4:
        if stack.shape[-1] > 2 and not all(_is_grey(frame) for frame in stack):
            if stack.dtype.kind != "u" or stack.itemsize > 2:
                raise MotordiagError(f"has colours of type {stack.dtype}. Save them in 8 bits.")
            colours = stack[..., :3] if stack.itemsize == 1 else stack[..., :3] >> 8
            return map_colours_to_levels(colours, options.palette)
        stack = stack[..., 0]
    if stack.dtype == np.uint8:
        return Frames(np.ascontiguousarray(stack), "level")
    if stack.dtype.kind in "iu":
        return Frames(np.ascontiguousarray(stack, stack.dtype.newbyteorder("=")), "count")
    if stack.dtype.kind != "f":
        raise MotordiagError(f"has pixels of type {stack.dtype}. Save them in 8 or 16 bits.")
    pixels, interpolated_count = _fill_dead_pixels(np.ascontiguousarray(stack, np.float32))
    return Frames(pixels, "celsius", interpolated_count=interpolated_count)


def _fill_dead_pixels(stack: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `stack` with each NaN pixel set to the median of its neighbours, and their count."""
    is_dead = ~np.isfinite(stack)
    if not is_dead.any():
        return stack, 0
    counts = is_dead.sum(axis=(1, 2))
    if counts.max() <= _MAX_DEAD_PIXEL_FRACTION * stack[0].size and not np.isinf(stack).any():
        padded = np.pad(stack, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
        neighbours = sliding_window_view(padded, (3, 3), axis=(1, 2))[is_dead]
        stack = stack.copy()
        stack[is_dead] = np.nanmedian(neighbours, axis=(1, 2))
        if np.isfinite(stack).all():
            return stack, int(counts.sum())
    raise MotordiagError(
        f"has {counts.max():,} NaN or infinite temperatures in frame {counts.argmax() + 1:,}. Only "
        f"scattered NaN pixels, up to {_MAX_DEAD_PIXEL_FRACTION:.1%} of a frame, are interpolated. "
        "Export the frames again without a mask."
    )


def _is_grey(frame: np.ndarray) -> bool:
    red, green, blue = (frame[..., colour].astype(np.float32) for colour in range(3))
    return bool(
        np.abs(red - blue).max() <= _MAX_GREY_DEVIATION
        and np.abs(red - green).max() <= _MAX_GREY_DEVIATION
    )


def read_image(path: Path, options: ReadOptions) -> Frames:
    """Return the frame in a PNG, BMP or JPEG file, in °C if it is a FLIR radiometric JPEG."""
    with _open_image(path) as image:
        check_frame_size(image.height, image.width)
        segments = [data for _, data in getattr(image, "applist", []) if data.startswith(b"FLIR\0")]
        pixels = _read_flir_temperatures(path, segments) if segments else _decode_image(image, path)
    return build_frames(pixels[np.newaxis], options)


def _open_image(path: Path) -> Image.Image:
    from PIL import Image

    # Left to itself, Pillow would hand a PostScript file named .png to Ghostscript.
    formats = ["PNG", "BMP", "JPEG"]
    try:
        with Image.open(path, formats=formats) as image:
            image.verify()  # a PNG's checksums, which decoding skips
        return Image.open(path, formats=formats)
    except Image.DecompressionBombError:
        raise MotordiagError(
            f"has a frame above the limit of {MAX_PIXELS // 10**6} megapixels. Crop or shrink it."
        ) from None


def _decode_image(image: Image.Image, path: Path) -> np.ndarray:
    if image.mode in ("L", "I;16"):
        return np.asarray(image)
    if ";16B" in str(getattr(image, "tile", "")):  # Pillow would cut 16-bit colour to 8 bits
        import cv2

        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
        return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags))
    return np.asarray(image.convert("RGB"))


def _read_flir_temperatures(path: Path, segments: list[bytes]) -> np.ndarray:
    """Return °C (height, width), by the emissivity and calibration that the camera stored."""
    from flyr.flyr import parse_thermogram

    content = b"".join(segment[_SEGMENT_HEADER_BYTES:] for segment in segments)
    # flyr reads only big-endian record directories. The format version, 100, shows the byte order.
    byte_order = "<" if content[20] else ">"
    start, count = struct.unpack_from(f"{byte_order}2I", content, 24)
    entry = struct.Struct(f"{byte_order}H10x2I12x")  # type, offset, length
    stop = start + count * entry.size
    if stop > len(content):
        raise MotordiagError(f"is corrupt: it claims {count:,} FLIR records. Copy it again.")
    records = {fields[0]: (0, *fields) for fields in entry.iter_unpack(content[start:stop])}
    if not all(kind in records and content[records[kind][2] + 1] == 0 for kind in _FLIR_RECORDS):
        raise MotordiagError(
            "is a FLIR image without little-endian radiometric data. "
            "Export its temperatures as CSV with the camera's software."
        )
    return np.asarray(
        parse_thermogram(BytesIO(content), records, BytesIO(path.read_bytes())).celsius
    )


def read_tiff(path: Path, options: ReadOptions) -> Frames:
    """Return one frame per page of a TIFF file, without its thumbnails."""
    import tifffile

    tifffile.logger().disabled = True  # it logs the damage that is raised below

    with tifffile.TiffFile(path) as file:
        pages = [page for page in (page.aspage() for page in file.pages) if not page.is_reduced]
        for page in pages:
            check_frame_size(page.imagelength, page.imagewidth)
        check_byte_count(sum(page.nbytes for page in pages))
        if not _is_complete_tiff(file, pages):
            raise EOFError("pages or pixels are missing")
        if len({(page.shape, page.dtype) for page in pages}) > 1:
            raise MotordiagError("has pages of different sizes or types. Save them apart.")
        if file.series[0].is_truncated:  # ImageJ describes a contiguous stack by its first page
            check_byte_count(file.series[0].nbytes)
            return build_frames(file.series[0].asarray().reshape(-1, *pages[0].shape), options)
        if (file.imagej_metadata or {}).get("images", 1) > len(pages):
            raise EOFError("frames of its ImageJ stack are missing")
        return build_frames(np.stack([_decode_page(page) for page in pages]), options)


def _is_complete_tiff(file: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> bool:
    """tifffile stops at a broken link between pages, and fills missing strips with zeros."""
    if not pages:
        return False
    file.filehandle.seek(file.pages.next_page_offset or 0)
    is_terminated = file.filehandle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    return is_terminated and all(
        len(page.dataoffsets) >= math.prod(page.chunked)
        and min(page.databytecounts) > 0
        and np.add(page.dataoffsets, page.databytecounts).max() <= file.filehandle.size
        for page in pages
    )


def _decode_page(page: tifffile.TiffPage) -> np.ndarray:
    import tifffile

    pixels = page.asarray()
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T
        shift = 8 if colours.max() > 255 else 0
        return np.asarray((colours >> shift)[pixels], np.uint8)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        return ~pixels
    return np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels
