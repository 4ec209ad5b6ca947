"""What dvc.lock records of a study's inputs, and whether they changed. No data or cache is read."""

import posixpath
from dataclasses import dataclass
from typing import Any

from motordiag.reporting.snapshot import Snapshot
from motordiag.studies.core.registry import BUILT_IN_METHODS, METHODS_DIRECTORY, PAPER

ABSENT = object()  # the value of a parameter that one side lacks


@dataclass(frozen=True)
class DataProvenance:
    """The hash of a study's recordings, and what `acquire` made them from."""

    md5: str | None
    inputs: tuple[object, ...]  # the hashes of the user's files, and the `acquire` parameters
    sources: set[tuple[str, str]]  # the path and hash of each source dependency


def diff_params(before: Any, after: Any, key: str = "") -> dict[str, tuple[Any, Any]]:
    """Return both values of each changed parameter under `key`, by dotted key.

    A mapping that was replaced by a single value is one change.
    """
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return {} if before == after else {key: (before, after)}
    changes: dict[str, tuple[Any, Any]] = {}
    for name in after | before:
        child_key = f"{key}.{name}" if key else str(name)
        changes |= diff_params(before.get(name, ABSENT), after.get(name, ABSENT), child_key)
    return changes


def find_stale_inputs(snapshot: Snapshot, study: str) -> list[str]:
    """Return the parameters and paths that differ from what the study's report was made from."""
    if not (entries := _get_lock_entries(snapshot, study)):
        return ["dvc.lock"]
    outputs = {path: md5 for entry in entries.values() for path, md5 in _get_hashes(entry, "outs")}
    causes = []
    for name, entry in entries.items():
        stage, deps = snapshot.stages[name], dict(_get_hashes(entry, "deps"))
        if (str(entry["cmd"]), frozenset(deps)) != (stage.cmd, stage.deps):
            causes.append("dvc.yaml")
        for key, value in _get_params(entry).items():
            causes += diff_params(value, snapshot.params.get(key, ABSENT), key)
        causes += [path for path, md5 in deps.items() if outputs.get(path, md5) != md5]
        if source_md5 := deps.get(f"data/{study}/source"):
            # Git knows the state of a user's directory only from its .dvc file.
            dvc_file = get_dvc_file(snapshot, study)
            tracked = _get_hashes(snapshot.read_yaml(dvc_file), "outs")
            causes += [dvc_file for _, md5 in tracked if md5 != source_md5]
    report = _get_hashes(entries[f"evaluate@{study}"], "outs")
    files = [*sorted(_get_sources(snapshot, study)), *report]
    causes += [path for path, md5 in files if snapshot.compute_md5(path) != md5]
    return list(dict.fromkeys(causes))


def find_changed_code(before: Snapshot, after: Snapshot, study: str) -> list[str]:
    """Return the packages and files whose hashes differ between the study's stages in two locks.

    They are sorted, which puts a user's method first. The list is empty if a lock lacks the study.
    """
    old, new = _get_sources(before, study), _get_sources(after, study)
    return sorted({_get_package_name(path) for path, _ in old ^ new}) if old and new else []


def get_data_provenance(snapshot: Snapshot, study: str) -> DataProvenance:
    """Return what dvc.lock records of the study's recordings."""
    entry = snapshot.lock.get(f"acquire@{study}", {})
    deps = dict(_get_hashes(entry, "deps"))
    user_files = (deps.get(f"data/{study}/{name}") for name in ("source", "palette.csv"))
    return DataProvenance(
        md5=dict(_get_hashes(entry, "outs")).get(f"data/{study}/raw"),
        inputs=(*user_files, _get_section(snapshot, study).get("acquire")),
        sources=_select_sources(entry),
    )


def get_dvc_file(snapshot: Snapshot, study: str) -> str:
    """Return the path of the .dvc file that would track the study's data directory."""
    return f"{posixpath.normpath(str(snapshot.params.get(study, {}).get('dataset')))}.dvc"


def _get_lock_entries(snapshot: Snapshot, study: str) -> dict[str, Any]:
    """Return the entries of `evaluate` and of the stages upstream, by stage name.

    `protect` is left out: it depends on every study's data set, and its output is a constant.
    """
    producers = {
        path: name
        for name, entry in snapshot.lock.items()
        if name in snapshot.stages and name != "protect"
        for path, _ in _get_hashes(entry, "outs")
    }
    names = [name for name in [f"evaluate@{study}"] if name in producers.values()]
    for name in names:  # a breadth-first search, which appends to `names`
        for path, _ in _get_hashes(snapshot.lock[name], "deps"):
            if path in producers and producers[path] not in names:
                names.append(producers[path])
    return {name: snapshot.lock[name] for name in names}


def _get_sources(snapshot: Snapshot, study: str) -> set[tuple[str, str]]:
    """Return the path and the recorded hash of all code that the study's report depends on."""
    entries = _get_lock_entries(snapshot, study)
    sources = {source for entry in entries.values() for source in _select_sources(entry)}
    if (method := _get_section(snapshot, study).get("method", PAPER)) not in BUILT_IN_METHODS:
        # Of all files in `methods`, only the one that `configure` copies affects the study.
        outputs = dict(_get_hashes(entries.get(f"configure@{study}", {}), "outs"))
        if md5 := outputs.get(f"data/{study}/method.py"):
            sources.add((f"{METHODS_DIRECTORY}/{method}.py", md5))
    return sources


def _select_sources(entry: dict[str, Any]) -> set[tuple[str, str]]:
    return {
        (path, md5)
        for path, md5 in _get_hashes(entry, "deps")
        if not path.startswith("data/") and path != METHODS_DIRECTORY.name
    }


def _get_package_name(path: str) -> str:
    """Return `motordiag.models` for any path in that package, and a path outside as it is."""
    if not path.startswith("src/motordiag/"):
        return path
    parts = path.removesuffix(".py").split("/")[1:]
    return ".".join(parts[: 3 if parts[1] == "studies" else 2])


def _get_section(snapshot: Snapshot, study: str) -> dict[str, Any]:
    return dict(_get_params(snapshot.lock.get(f"configure@{study}", {})).get(study, {}))


def _get_params(entry: dict[str, Any]) -> dict[str, Any]:
    return dict(entry.get("params", {}).get("params.yaml", {}))


def _get_hashes(entry: dict[str, Any], key: str) -> list[tuple[str, str]]:
    """Return the paths and hashes of the `deps` or `outs` of a lock entry or a .dvc file."""
    return [(item["path"], item.get("md5")) for item in entry.get(key, [])]
