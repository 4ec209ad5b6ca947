"""Path → signal or frames.

To add a format, write a `Reader` in a module of its own and list it in one of the tables below.
A reader imports its library inside the function, so that only the formats in use are loaded.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

from motordiag.errors import MotordiagError
from motordiag.readers import hdf5, images, labview, matlab, tables, text, variables, waveforms
from motordiag.readers.content import Frames, ReadOptions, Signal, check_byte_count

__all__ = [
    "FRAME_SUFFIXES",
    "SIGNAL_SUFFIXES",
    "Frames",
    "ReadOptions",
    "Signal",
    "get_format_suffix",
    "is_system_file",
    "read_recording",
]

type Reader = Callable[[Path, ReadOptions], Signal | Frames]

_SIGNAL_READERS: dict[str, Reader] = {
    **dict.fromkeys([".tsv", ".txt", ".asc"], text.read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], tables.read_excel),
    **dict.fromkeys([".uff", ".unv"], waveforms.read_uff),
    ".parquet": tables.read_parquet,
    ".wav": waveforms.read_wav,
    ".dat": waveforms.read_dat,
    ".cff": waveforms.read_cff,
    ".tdms": labview.read_tdms,
    ".lvm": labview.read_lvm,
}
_FRAME_READERS: dict[str, Reader] = {
    **dict.fromkeys([".png", ".bmp", ".jpg", ".jpeg"], images.read_image),
    **dict.fromkeys([".tif", ".tiff"], images.read_tiff),
}
_SIGNAL_OR_FRAME_READERS: dict[str, Reader] = {
    **dict.fromkeys([".npy", ".npz"], variables.read_numpy),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], hdf5.read_hdf5),
    ".mat": matlab.read_matlab,
    ".csv": text.read_text,
}
# A directory lists a COMTRADE recording once, by its .dat file, so .cfg is in neither suffix set.
_READERS = (
    _SIGNAL_READERS | _FRAME_READERS | _SIGNAL_OR_FRAME_READERS | {".cfg": waveforms.read_cfg}
)

SIGNAL_SUFFIXES = frozenset(_SIGNAL_READERS | _SIGNAL_OR_FRAME_READERS)
FRAME_SUFFIXES = frozenset(_FRAME_READERS | _SIGNAL_OR_FRAME_READERS)

_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
_SYSTEM_DIRECTORIES = {"__macosx", "$recycle.bin", "@eadir", ".ipynb_checkpoints", ".trashes"}


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that selects the reader of `path`.

    Loggers name text files by a timestamp or a sequence number, so a numeric suffix is `.txt`.
    """
    return ".txt" if path.suffix[1:].isdecimal() else path.suffix.lower()


def is_system_file(path: Path) -> bool:
    """Return whether `path` is a hidden, lock, index or backup file, and not a recording."""
    name = path.name.lower()
    return (
        name in _SYSTEM_FILES
        or name.startswith((".", "~$"))
        or name.endswith((".tdms_index", ":zone.identifier", "~"))
        or any(part.lower() in _SYSTEM_DIRECTORIES for part in path.parts)
    )


def read_recording(path: Path, options: ReadOptions = ReadOptions()) -> Signal | Frames:  # noqa: B008
    """Return the signal or frames in `path`. Every failure is a `MotordiagError` that names it."""
    if get_format_suffix(path) not in _READERS:
        known = " ".join(sorted(_READERS))
        raise MotordiagError(f"{path}: is of no known format. Known extensions: {known}")
    reader = _READERS[get_format_suffix(path)]
    try:
        _check_file(path)
        with warnings.catch_warnings(action="ignore"):
            return reader(path, options)
    except MotordiagError as error:
        raise MotordiagError(f"{path}: {error}") from None
    except EOFError as error:
        detail = f": {error}" if str(error) else ""
        raise MotordiagError(f"{path}: is truncated{detail}. Copy or export it again.") from None
    except PermissionError:
        raise MotordiagError(f"{path}: permission to read it is denied.") from None
    except MemoryError:
        raise MotordiagError(f"{path}: needs more memory than is free. Split it.") from None
    except Exception as error:  # the formats' libraries raise all kinds, bare Exception included
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise MotordiagError(
            f"{path}: cannot be parsed as a {path.suffix} file ({detail}). It may be truncated, "
            "or a variant of the format that is not supported. Copy or export it again."
        ) from error


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise MotordiagError("is not a file." if path.exists() else "does not exist.")
    size = path.stat().st_size
    if size == 0:
        raise MotordiagError("is empty. Copy or export it again.")
    check_byte_count(size)
