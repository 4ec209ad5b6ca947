"""List a directory's files as manifest rows, from a manifest or from subdirectory names."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from motordiag.errors import MotordiagError
from motordiag.readers import FRAME_SUFFIXES, SIGNAL_SUFFIXES, get_format_suffix, is_system_file
from motordiag.readers.manifest import GROUP_COLUMNS, ManifestRow, normalize_text, read_manifest
from motordiag.readers.validation import ValidationReport

_DOCUMENTATION = re.compile(r"(read_?me|licen[cs]e|notes?|info|description)\.\w+", re.IGNORECASE)
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_UNTRACKED_MESSAGE = "so DVC would not detect its changes. Copy or move it into the directory."


def make_natural_key(name: str) -> list[tuple[str, int]]:
    """Return a sort key that puts `run2` before `run10`."""
    tokens = re.findall(r"(\D*)(\d*)", _fold_case(name))
    return [(text, int(number or -1)) for text, number in tokens]


def list_files(source: Path, report: ValidationReport) -> list[str]:
    """Return the paths relative to `source`, in natural order, without system files and READMEs."""
    if not source.is_dir():
        raise MotordiagError(f"{source}: is not a directory. Give the one that holds the classes.")

    def make_relative(*parts: str) -> str:
        return Path(*parts).relative_to(source).as_posix()

    def report_error(error: OSError) -> None:
        report.add_error(f"cannot be listed ({error.strerror}).", make_relative(error.filename))

    files = []
    for parent, directories, names in os.walk(source, onerror=report_error):
        directories[:] = sorted(name for name in directories if not is_system_file(Path(name)))
        for name in directories:
            if Path(parent, name).is_symlink():
                message = f"is a link to a directory, {_UNTRACKED_MESSAGE}"
                report.add_error(message, make_relative(parent, name))
        for name in names:
            if not is_system_file(Path(name)) and not _DOCUMENTATION.fullmatch(name):
                files.append(make_relative(parent, name))
    return sorted(files, key=lambda file: (make_natural_key(file), file))


def list_rows(
    source: Path,
    report: ValidationReport,
    *,
    kind: Literal["signal", "frames"],
    encoding: str | None,
    healthy: str,
) -> list[ManifestRow]:
    """Return the rows of the recordings in `source`, in the natural order of their paths.

    Without a manifest, each file that may hold `kind` gets its subdirectory's name as its label.
    """
    files = list_files(source, report)
    manifests = [file for file in files if PurePosixPath(file).stem.lower() == "manifest"]
    files = [file for file in files if file not in manifests]
    suffixes = {file: get_format_suffix(Path(file)) for file in files}
    formats = set(suffixes.values()) & (SIGNAL_SUFFIXES if kind == "signal" else FRAME_SUFFIXES)
    if kind == "frames" and len(formats) > 1:
        formats.discard(".csv")  # beside images, it is a log or a palette
    readable = [file for file in files if suffixes[file] in formats]
    if manifests:
        rows = _list_manifest_rows(source, manifests, files, readable, report, encoding)
        reason = "the manifest does not list it"
    else:
        rows = _label_by_subdirectory(readable, report, healthy)
        reason = "it is not in the subdirectory of a class"
    listed = {row.path.casefold() for row in rows}
    # A COMTRADE recording is a pair of files, and either one stands for both.
    stems = [path[:-4] for path in listed if path.endswith((".cfg", ".dat"))]
    listed |= {stem + suffix for stem in stems for suffix in (".cfg", ".dat")}
    for file in files:
        if file.casefold() not in listed:
            cause = reason if suffixes[file] in formats else "this study does not read its format"
            report.add_note(f"is left out, because {cause}.", file)
    for column in GROUP_COLUMNS:
        rows = _unify_case(rows, column, healthy)
    return sorted(rows, key=lambda row: make_natural_key(row.path))


def _label_by_subdirectory(
    files: list[str], report: ValidationReport, healthy: str
) -> list[ManifestRow]:
    parents = {file: [normalize_text(part) for part in file.split("/")[:-1]] for file in files}
    depth = _find_class_depth(list(parents.values()), healthy)
    ancestors = {"/".join(parts[:depth]) for parts in parents.values() if len(parts) > depth}
    if len(ancestors) > 1:
        message = "the classes of these directories are pooled. A manifest can separate them."
        report.add_note(message, *sorted(ancestors))
    return [
        ManifestRow(file, parts[depth]) for file, parts in parents.items() if len(parts) > depth
    ]


def _find_class_depth(parents: list[list[str]], healthy: str) -> int:
    """Return the depth of the healthy class, or else the first with several non-split names."""
    levels = [
        {_fold_case(parts[depth]) for parts in parents if len(parts) > depth}
        for depth in range(max(map(len, parents), default=0))
    ]
    with_healthy = [depth for depth, names in enumerate(levels) if _fold_case(healthy) in names]
    branching = [d for d, names in enumerate(levels) if len(names) > 1 and names - _SPLIT_NAMES]
    return [*with_healthy, *branching, max(0, len(levels) - 1)][0]


def _list_manifest_rows(
    source: Path,
    manifests: list[str],
    files: list[str],
    readable: list[str],
    report: ValidationReport,
    encoding: str | None,
) -> list[ManifestRow]:
    tables = [file for file in manifests if file.lower().endswith(".csv")]
    if not tables:
        report.add_error("is not read. Save it as manifest.csv.", *manifests)
        return []
    manifest = min(tables, key=lambda file: file.count("/"))
    # A path names a file or a directory of recordings, in any case, as on Windows.
    files_by_path = defaultdict(list)
    for file in files:
        files_by_path[_fold_case(file)].append(file)
    for file in readable:
        files_by_path[_fold_case(posixpath.dirname(file))].append(file)
    rows = []
    for row in read_manifest(source / manifest, report, encoding=encoding):
        with report.collect_errors(row.path):
            path = _resolve_path(row.path, source, posixpath.dirname(manifest))
            if not (matches := files_by_path.get(_fold_case(path))):
                raise MotordiagError(
                    "is in the manifest, but not in the directory. Correct its path."
                )
            rows += [replace(row, path=file) for file in ([path] if path in matches else matches)]
    return rows


def _resolve_path(path: str, source: Path, manifest_directory: str) -> str:
    """Return `path` relative to `source`, also if it was absolute on another machine."""
    root = source.resolve()
    if re.match(r"[A-Za-z]:/|//", path) and f"/{root.name}/" in path:
        path = path.split(f"/{root.name}/", 1)[1]
    elif path.startswith(f"{root.as_posix()}/"):
        path = path.removeprefix(f"{root.as_posix()}/")
    else:
        path = posixpath.join(manifest_directory, path)
    path = posixpath.normpath(path)
    if re.match(r"/|\.\.(/|$)|(.*/)?[A-Za-z]:/", path):
        raise MotordiagError(f"is in the manifest but outside the directory, {_UNTRACKED_MESSAGE}")
    return path


def _unify_case(rows: list[ManifestRow], column: str, preferred: str) -> list[ManifestRow]:
    """Replace the names in `column` that differ only in case with the most common of them."""
    counts = Counter(getattr(row, column) for row in rows)
    spellings = {_fold_case(name): name for name, _ in reversed(counts.most_common())}
    spellings[_fold_case(preferred)] = normalize_text(preferred)
    unified: dict[str, Any] = {name: spellings[_fold_case(name)] for name in counts}
    return [replace(row, **{column: unified[getattr(row, column)]}) for row in rows]


def _fold_case(name: str) -> str:
    return normalize_text(name).casefold()
