"""The `temperature` check: the relevant heating areas of radiometric frames."""

from dataclasses import dataclass

import numpy as np

from motordiag.assessment.findings import Finding, make_finding
from motordiag.assessment.limits import TemperatureLimits

MAX_FRAMES = 16  # spread evenly over a sequence
BACKGROUND_PERCENTILE = 10  # a first estimate, which holds when the motor fills most of the frame


@dataclass(frozen=True)
class Thermogram:
    """The hottest frame of a recording, segmented into heating areas."""

    celsius: np.ndarray  # (height, width)
    mask: np.ndarray  # bool (height, width): the heating areas
    area_count: int
    background_c: float  # the median outside the heating areas
    hottest_c: float  # the peak of the hottest area
    hottest_pixel: tuple[int, int]  # its column and row
    mean_c: float  # of all heating areas
    sensor: str = "infrared"


def segment_thermogram(frames_c: np.ndarray, limits: TemperatureLimits) -> Thermogram | None:
    """Return the heating areas of the hottest of (frames, height, width), in °C.

    A 3 × 3 median removes defective pixels. Returns None if no area rises by `min_rise_k`.
    """
    import cv2  # 0.1 s that signals do not need

    from motordiag.transforms.heat import compute_heating_area_steps

    indices = np.unique(np.linspace(0, len(frames_c) - 1, MAX_FRAMES).astype(int))
    filtered = (cv2.medianBlur(np.ascontiguousarray(frames_c[i], np.float32), 3) for i in indices)
    celsius = max(filtered, key=np.max)
    rise = celsius - np.percentile(celsius, BACKGROUND_PERCENTILE)
    if not rise.max() >= limits.min_rise_k:
        return None
    # The threshold is relative to the peak rise, so the areas do not depend on the camera's span.
    levels = (255 * rise.clip(0) / rise.max()).round().astype(np.uint8)
    steps = compute_heating_area_steps(levels, alpha=limits.alpha, seed_size=limits.seed_size)
    mask = steps["reconstruction"] > 0
    if not mask.any():
        return None
    row, column = np.unravel_index(np.where(mask, celsius, -np.inf).argmax(), mask.shape)
    return Thermogram(
        celsius=celsius,
        mask=mask,
        area_count=cv2.connectedComponents(mask.view(np.uint8))[0] - 1,
        background_c=float(np.median(celsius[~mask])),
        hottest_c=float(celsius[row, column]),
        hottest_pixel=(int(column), int(row)),
        mean_c=float(celsius[mask].mean()),
    )


def describe_thermogram(thermogram: Thermogram) -> str:
    """Return a sentence with the hottest area's temperature, position and rise."""
    count, (column, row) = thermogram.area_count, thermogram.hottest_pixel
    subject = "The heating area" if count == 1 else f"The hottest of {count} heating areas"
    return (
        f"{subject} reaches {thermogram.hottest_c:.1f} °C at pixel ({column}, {row}), "
        f"{thermogram.hottest_c - thermogram.background_c:.1f} K over the background of "
        f"{thermogram.background_c:.1f} °C."
    )


def check_temperature(thermogram: Thermogram | None, limits: TemperatureLimits) -> Finding:
    """Return the hottest area in °C. Its status is `unknown` until a baseline gives it a limit."""
    if thermogram is None:
        detail = (
            f"No area is {limits.min_rise_k:g} K warmer than the background. Record the running "
            "motor once it is warm, with some background in view."
        )
        return make_finding("temperature", "unknown", detail)
    detail = describe_thermogram(thermogram)
    return make_finding("temperature", "unknown", detail, value=thermogram.hottest_c)
