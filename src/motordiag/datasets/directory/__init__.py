"""A user's own recordings: one subdirectory per class, or a `manifest.csv`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motordiag.config import FrameAcquireParams, SignalAcquireParams
    from motordiag.datasets.writing import Dataset


def load_directory(
    source: Path,
    params: SignalAcquireParams | FrameAcquireParams,
    *,
    name: str,
    sensors: Sequence[str] = (),
) -> Dataset:
    """Return the data set in `source`, or raise one `MotordiagError` that lists all its errors.

    With `sensors`, files of other sensors are ignored.
    """
    # Imported here, so that diagnosis can use `listing` without importing pandas.
    from motordiag.datasets.directory.dataset import scan_directory, validate_scan

    return validate_scan(scan_directory(source, params), sensors).to_dataset(name)
