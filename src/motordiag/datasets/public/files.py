"""Locate and read the files of public data sets, in a mirror or in the user's download cache."""

import csv
import os
from http import HTTPStatus
from pathlib import Path
from time import sleep
from urllib.parse import quote

import numpy as np
import pooch
import requests
from tqdm import tqdm

from motordiag.errors import DataUnavailableError, MotordiagError
from motordiag.readers import read_recording
from motordiag.readers.content import Frames, ReadOptions, Signal

CATALOGUE_DIRECTORY = Path(__file__).with_name("catalogues")
MIRROR_VARIABLE = "MOTORDIAG_MIRROR"
RETRY_DELAYS_S = (1, 2, 4)
_TRANSIENT_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

# `name`, `sha256`, labels, and `remote` if the URL does not end in the name.
type CatalogueEntry = dict[str, str]


def get_dataset_directory(dataset: str) -> Path:
    """Return the directory of `dataset` in the mirror if one is set, or else in the cache."""
    return Path(os.environ.get(MIRROR_VARIABLE) or pooch.os_cache("motordiag")).resolve() / dataset


def read_catalogue(dataset: str) -> dict[Path, CatalogueEntry]:
    """Return the catalogue's entries by local path. The files need not exist."""
    directory = get_dataset_directory(dataset)
    with (CATALOGUE_DIRECTORY / f"{dataset}.csv").open(encoding="utf-8", newline="") as catalogue:
        return {directory / entry["name"]: entry for entry in csv.DictReader(catalogue)}


def fetch_files(dataset: str, base_url: str) -> dict[Path, CatalogueEntry]:
    """Return the catalogue's entries by local path, once each file exists with its SHA-256."""
    files = read_catalogue(dataset)
    pooch.get_logger().setLevel("WARNING")  # it would log each of hundreds of files
    for path, entry in tqdm(files.items(), desc=f"{dataset} files", disable=None, leave=False):
        if os.environ.get(MIRROR_VARIABLE):
            _check_mirrored_file(path, entry["sha256"])
        else:
            url = base_url + quote(entry.get("remote", entry["name"]))
            _download_file(url, path, entry["sha256"])
    return files


def find_manual_download(dataset: str, pattern: str, *, source: str) -> list[Path]:
    """Return the sorted files that match `pattern` in a set that users download from `source`."""
    directory = get_dataset_directory(dataset)
    if not (paths := sorted(directory.glob(pattern))):
        raise DataUnavailableError(
            f"{dataset}: found no {pattern} in {directory}. "
            f"Download the set from {source} and unpack it there."
        )
    return paths


def read_signal(path: Path) -> Signal:
    """Return the signal in a file of a public data set."""
    content = read_recording(path)
    if not isinstance(content, Signal):
        raise MotordiagError(f"{path}: holds frames, not a signal. Download it again.")
    return content


def read_samples(path: Path) -> np.ndarray:
    """Return all channels of a file of a public data set, as (channels, samples)."""
    return read_signal(path).samples[:, :]


def read_levels(path: Path, *, palette: str | None = None) -> np.ndarray:
    """Return the frames in a file of a public data set, as uint8 (frames, height, width)."""
    content = read_recording(path, ReadOptions(palette=palette))
    if not isinstance(content, Frames) or content.unit != "level":
        raise MotordiagError(f"{path}: holds no 8-bit frames. Download it again.")
    return content.pixels


def _check_mirrored_file(path: Path, sha256: str) -> None:
    remedy = f"Copy it again, or unset {MIRROR_VARIABLE} to download it."
    if not path.is_file():
        raise DataUnavailableError(f"{path}: is missing from the mirror. {remedy}")
    if pooch.file_hash(str(path)) != sha256:
        raise MotordiagError(f"{path}: its SHA-256 is not the catalogue's {sha256}. {remedy}")


def _download_file(url: str, path: Path, sha256: str) -> None:
    """Download with exponential backoff. pooch skips a valid file, and writes atomically."""
    remedy = f"Try again, or set {MIRROR_VARIABLE} to a directory that holds the set."
    for attempt, delay_s in enumerate((*RETRY_DELAYS_S, None), start=1):
        try:
            pooch.retrieve(url, sha256, fname=path.name, path=path.parent)
            return
        except requests.RequestException as error:
            cause, is_transient = type(error).__name__, True
            if error.response is not None:
                status = error.response.status_code
                cause = f"HTTP {status} {error.response.reason}"
                is_transient = status >= 500 or status in _TRANSIENT_CLIENT_ERRORS
            if delay_s is None or not is_transient:
                raise DataUnavailableError(
                    f"{path}: could not download {url} ({cause}, attempt {attempt}). {remedy}"
                ) from error
            sleep(delay_s)
        except ValueError as error:
            raise MotordiagError(f"{path}: {url} has a wrong SHA-256. {remedy}") from error
