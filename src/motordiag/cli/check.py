"""`motordiag check`: validate a directory of recordings, and print its training command."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from motordiag.config import (
    BUILT_IN_DATASETS,
    PARAMS_PATH,
    FrameAcquireParams,
    FrameWindowParams,
    SignalAcquireParams,
    SignalWindowParams,
    format_dvc_options,
    get_template_directory,
)
from motordiag.errors import MotordiagError
from motordiag.layout import FrameLayout, SignalLayout

if TYPE_CHECKING:
    from motordiag.datasets.directory.dataset import DirectoryScan, ValidatedDirectory
    from motordiag.readers.validation import ValidationReport
    from motordiag.studies.core.parameters import StudyParams

_NO_TEST_SET = {"test_dataset": None}  # the directory to check may be a study's test set


def check(
    directory: Annotated[Path, Argument(help="One subdirectory per class, or a manifest.csv.")],
    study: Annotated[
        Literal["thermal", "timefreq", "gramian", "ensemble"] | None,
        Option(help="Check for this study only."),
    ] = None,
    sample_rate: Annotated[
        float | None, Option(help="Hz, where neither the manifest nor the file states it exactly.")
    ] = None,
    window: Annotated[
        float | None, Option(help="Seconds; otherwise each study's own, from ./params.yaml.")
    ] = None,
    sensors: Annotated[
        str | None, Option(help="The sensors to train on, such as current or flux+vibration.")
    ] = None,
    healthy: Annotated[str | None, Option(help="The label of the healthy class.")] = None,
    encoding: Annotated[str | None, Option(help="Of text files and of the manifest.")] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="For text that could be read either way.")
    ] = None,
    palette: Annotated[
        str | None, Option(help="Name or CSV file of the palette of false-colour frames.")
    ] = None,
    span: Annotated[
        tuple[float, float] | None, Option(help="°C or counts for levels 0 and 255.")
    ] = None,
) -> None:
    """List every problem of a directory of recordings, and the protocol that it allows."""
    from motordiag.datasets.directory.dataset import scan_directory, validate_scan
    from motordiag.datasets.directory.scan import detect_kind
    from motordiag.evaluation.splits import select_split_protocol
    from motordiag.readers.validation import ValidationReport
    from motordiag.stages.protect import check_outside_outputs
    from motordiag.studies.core.parameters import load_study_params
    from motordiag.studies.core.registry import list_studies

    check_outside_outputs(directory)
    for flag, value in {"--sample-rate": sample_rate, "--window": window}.items():
        if value is not None and not 0 < value < float("inf"):
            raise MotordiagError(f"{flag} is {value:g}, but must be above 0.")
    has_frames = study == "thermal" if study else detect_kind(directory) == "frames"
    options: dict[str, Any] = {"healthy": healthy, "encoding": encoding}
    if has_frames:
        options |= {"palette": palette, "span": span}
    else:
        options |= {"decimal": decimal, "sample_rate": sample_rate}
    options = {key: value for key, value in options.items() if value is not None}
    overrides: dict[str, Any] = {"dataset": _format_dataset(directory)}
    overrides |= {f"acquire.{key}": value for key, value in options.items()}
    if window and not has_frames:
        overrides["preprocess.window_s"] = window
    if sensors and not has_frames:
        overrides |= _make_sensor_overrides(sensors)

    studies: list[str] = [study] if study else list_studies("frames" if has_frames else "signal")
    path = PARAMS_PATH if PARAMS_PATH.is_file() else get_template_directory() / PARAMS_PATH
    sections = {name: load_study_params(path, name, overrides | _NO_TEST_SET) for name in studies}
    params = sections[studies[0]].acquire
    assert isinstance(params, SignalAcquireParams | FrameAcquireParams)
    scan = scan_directory(directory, params)
    candidates = _list_candidates(scan, sections, path, overrides)
    selections = dict.fromkeys(_get_sensors(section) for section, _ in candidates)
    results = {selection: validate_scan(scan, selection) for selection in selections}
    report, size_report, commands = ValidationReport(), ValidationReport(), []
    for result in results.values():
        report.extend(result.report)
    # A short file is an error if the user chose the window, and else only rules out that study.
    is_window_chosen = bool(window or PARAMS_PATH.is_file()) and len(results) == 1
    for section, values in candidates:
        result = results[_get_sensors(section)]
        if _check_lengths(result, section, size_report, report if is_window_chosen else None) and (
            result.report.errors or _check_class_sizes(result, section, size_report)
        ):
            arguments = format_dvc_options(section.study, values)
            commands.append(
                shlex.join(["dvc", "exp", "run", f"evaluate@{section.study}", *arguments])
            )
    report.extend(size_report, errors_as_notes=bool(commands))

    _print_section("Caveats", [f"- {note}" for note in report.notes])
    titles = {key: f" of {'+'.join(key)}" * (len(results) > 1) for key in results}
    for key, result in results.items():
        _print_section(f"Summary{titles[key]}", _summarize_directory(result, has_frames=has_frames))
    report.raise_errors(str(directory))
    protocols = (select_split_protocol(r.table[r.table["label"] != ""]) for r in results.values())
    print(f"Protocol: {', '.join(dict.fromkeys(protocols))}\n")
    _print_section("No problems. Next, in the repository", commands)


def _list_candidates(
    scan: DirectoryScan, sections: dict[str, StudyParams], path: Path, overrides: dict[str, Any]
) -> list[tuple[StudyParams, dict[str, Any]]]:
    """Return each study with its overrides, once per sensor if those are not simultaneous."""
    from motordiag.datasets.directory.signals import list_separate_sensors
    from motordiag.studies.core.parameters import load_study_params

    sensors = []
    if isinstance(scan.params, SignalAcquireParams) and "preprocess.sensors" not in overrides:
        sensors = list_separate_sensors(scan.groups, scan.params)
    # The directory was read with the first study's options, so the others must use them too.
    used = _flatten_block(scan.params.model_dump(exclude={"bench"}), "acquire")
    candidates = []
    for name, section in sections.items():
        own = _flatten_block(section.acquire.model_dump(), "acquire")
        inherited = overrides | {key: value for key, value in used.items() if own[key] != value}
        if sensors and "all" in _get_sensors(section):
            variants = [inherited | _make_sensor_overrides(sensor) for sensor in sensors]
            candidates += [
                (load_study_params(path, name, values | _NO_TEST_SET), values)
                for values in variants
            ]
        else:
            candidates.append((section, inherited))
    return candidates


def _flatten_block(value: Any, key: str) -> dict[str, Any]:
    """Return the values in a nested block by their dotted keys, which start with `key`."""
    if not isinstance(value, dict):
        return {key: value}
    blocks = (_flatten_block(item, f"{key}.{name}") for name, item in value.items())
    return {name: item for block in blocks for name, item in block.items()}


def _make_sensor_overrides(sensors: str) -> dict[str, Any]:
    return dict.fromkeys(("preprocess.sensors", "preprocess.signature_sensors"), sensors)


def _get_sensors(section: StudyParams) -> tuple[str, ...]:
    return section.preprocess.sensors if isinstance(section.preprocess, SignalWindowParams) else ()


def _name_candidate(section: StudyParams) -> str:
    sensors = set(_get_sensors(section)) - {"all"}
    return f"{section.study} on {'+'.join(sorted(sensors))}" if sensors else section.study


def _check_lengths(
    result: ValidatedDirectory,
    section: StudyParams,
    study_report: ValidationReport,
    file_report: ValidationReport | None,
) -> bool:
    """Return whether every recording yields a window, and else add an error.

    If only some are too short, `file_report` gets their names. If all are, or if it is None,
    `study_report` gets one line that rules out the study.
    """
    params = section.preprocess
    if isinstance(params, FrameWindowParams):
        min_length = params.skip_frames + 1.0
        minimum, remedy = f"minimum of {min_length:g} frames", "lower preprocess.skip_frames"
    else:
        assert isinstance(params, SignalWindowParams)
        min_length = params.skip_s + params.window_s
        minimum = f"window of {min_length:g} s"
        remedy = "set a shorter --window (preprocess.window_s)"
        if isinstance(result.layout, SignalLayout):
            min_length -= 0.5 / result.layout.sample_rate  # windows are rounded to whole samples
    names = result.table.loc[result.table["length"] < min_length, "recording"].tolist()
    name, total = _name_candidate(section), len(result.table)
    if file_report and 0 < len(names) < total:
        cause = f"is shorter than the {minimum} that {name} needs"
        file_report.add_error(f"{cause}. Remove it, or {remedy}.", *names)
    elif names:
        subject = f"{names[0]} and {len(names) - 1:,} more are" if names[1:] else f"{names[0]} is"
        study_report.add_error(
            f"{name} cannot train: {subject} shorter than its {minimum}. To use it, {remedy}."
        )
    return not names


def _check_class_sizes(
    result: ValidatedDirectory, section: StudyParams, report: ValidationReport
) -> bool:
    """Return whether `train` can make all its splits, and else report the class at fault."""
    from motordiag.datasets.store import WindowDataset
    from motordiag.evaluation.splits import Splitter
    from motordiag.studies.core.registry import load_study

    description, _ = result.to_dataset(section.dataset)
    layout, table = description.layout, result.table[result.table["label"] != ""]
    scale = layout.sample_rate if isinstance(layout, SignalLayout) else 1
    windowing = load_study(section.study).make_windowing(layout, section.preprocess)
    cause = ""
    try:
        counts = table["length"].map(lambda length: windowing.count_windows(round(length * scale)))
        totals = counts.groupby(table["label"]).sum()
        cause = f"The smallest class, {totals.idxmin()!r}, has {totals.min()} windows. "
        with TemporaryDirectory() as directory:  # the splitter needs the table, but no window
            dataset = WindowDataset(Path(directory))
            dataset.write_metadata(description, table.assign(windows=counts, rows=counts))
            split_params = section.train.get_split_params()
            splitter = Splitter(dataset, tuple(totals.index), windowing.spec.stride, split_params)
            for fold in splitter.list_folds():
                splitter.split(fold)
            splitter.split_all_data()
    except MotordiagError as error:
        is_named = any(repr(label) in str(error) for label in set(table["label"]))
        message = f"{_name_candidate(section)} cannot train. {'' if is_named else cause}{error}"
        # With fewer than three recordings, the test or the validation split is by time.
        recording_counts = table["label"].value_counts()
        if joined := sorted(x for x in result.joined_labels if recording_counts[x] < 3):
            message += (
                f" Files of {', '.join(map(repr, joined))} were joined: if they are separate runs, "
                "give each its own `recording` in the manifest."
            )
        report.add_error(message)
        return False
    return True


def _summarize_directory(result: ValidatedDirectory, *, has_frames: bool) -> list[str]:
    layout, lines = result.layout, []
    unit = "frames" if has_frames else "s"
    for label, rows in result.table.groupby("label", sort=False):
        count = f"{len(rows)} recording{'s' * (len(rows) > 1)}"
        lines.append(f"{label or '(to predict)'}: {count}, {rows['length'].sum():g} {unit}")
    if isinstance(layout, SignalLayout):
        names = [
            f"{c.name} ({', '.join(filter(None, (c.sensor, c.unit)))})".removesuffix(" ()")
            for c in layout.channels
        ]
        lines += [f"Channels: {', '.join(names)}", f"Sample rate: {layout.sample_rate:g} Hz"]
    if isinstance(layout, FrameLayout) and layout.span:
        low, high = layout.span
        size = f"{layout.width} × {layout.height} pixels"
        lines.append(f"Frames: {size}, spanning {low:g} to {high:g} ({layout.unit})")
    return lines


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        print(f"{title}:", *lines, sep="\n  ", end="\n\n", flush=True)


def _format_dataset(directory: Path) -> str:
    """Return the value of `<study>.dataset` for `directory`, which no built-in name may shadow."""
    path = (directory if PARAMS_PATH.is_file() else directory.absolute()).as_posix()
    return f"./{path}" if path in BUILT_IN_DATASETS else path
