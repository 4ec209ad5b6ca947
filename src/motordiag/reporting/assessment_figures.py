"""The figures of the assessment report, as SVG so that they print sharply."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes

from motordiag.assessment.bearing import EnvelopeEvidence
from motordiag.assessment.findings import CHECK_UNITS, Check
from motordiag.assessment.history import RecordingResult
from motordiag.assessment.limits import AssessmentParams, Thresholds
from motordiag.assessment.motors import MotorCondition
from motordiag.assessment.recording import Evidence, SpectrumEvidence
from motordiag.assessment.severity import convert_to_velocity, list_machine_classes
from motordiag.assessment.spectra import PowerSpectrum, power_to_db
from motordiag.assessment.temperature import Thermogram
from motordiag.plotting.figures import shorten_labels
from motordiag.plotting.style import COLOURS, FAINT, INK, create_figure

SIZE_INCHES = (4.3, 2.5)  # two fit across a page, and one across a telephone
MAX_TRACE_POINTS = 1200
MARKED_ORDERS = 10
WARNING_COLOUR, ALARM_COLOUR = "#c77700", "#c62828"
SERIES_COLOURS = (COLOURS[0], COLOURS[2], COLOURS[4], COLOURS[7])
TREND_TITLES: dict[Check, str] = {
    "vibration_severity": "RMS velocity",
    "bearing": "Bearing fault indicator",
    "rotor_bars": "Pole-pass sidebands",
    "current_unbalance": "Negative sequence",
    "temperature": "Hottest area",
}


@dataclass
class ReportFigure:
    """A figure as a data URL, with its title and caption."""

    title: str
    caption: str
    url: str = ""


@contextmanager
def _create_axes(figures: list[ReportFigure], title: str, caption: str) -> Iterator[Axes]:
    """Yield empty axes, and append them to `figures` once they are drawn."""
    with create_figure(title, *SIZE_INCHES) as figure, rc_context({"svg.hashsalt": "motordiag"}):
        yield figure.add_subplot()
        content = BytesIO()
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    url = "data:image/svg+xml;base64," + b64encode(content.getvalue()).decode()
    figures.append(ReportFigure(title, caption, url))


def plot_trends(motor: MotorCondition, params: AssessmentParams) -> list[ReportFigure]:
    """Return the baseline deviation and each check's value over time, where two are dated."""
    figures: list[ReportFigure] = []
    dated = [(result.metadata.time, result) for result in motor.results if result.metadata.time]
    series = {
        key: [
            (time, result.deviations[key], result)
            for time, result in dated
            if key in result.deviations
        ]
        for key in motor.latest
    }
    series = {key: points for key, points in series.items() if len(points) > 1}
    if series:
        sensors = [sensor for sensor, _ in series]
        labels = [
            sensor if sensors.count(sensor) == 1 else ", ".join(names) for sensor, names in series
        ]
        caption = "Hollow markers are the baseline recordings."
        with _create_axes(figures, "Deviation from the baseline", caption) as axes:
            for index, (label, points) in enumerate(
                zip(shorten_labels(labels, 20), series.values(), strict=True)
            ):
                _plot_series(axes, points, SERIES_COLOURS[index % len(SERIES_COLOURS)])
                axes.lines[-1].set_label(f" {label}")  # a leading underscore would hide the label
            _finish_trend(axes, "standard deviations", params.baseline, from_zero=True)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=3, fontsize=7)

    for check, title in TREND_TITLES.items():
        findings = [(time, result.assessment.get_finding(check), result) for time, result in dated]
        points = [
            (time, finding.value, result)
            for time, finding, result in findings
            if finding and finding.value is not None
        ]
        if len(points) > 1:
            with _create_axes(figures, title, "") as axes:
                _plot_series(axes, points, SERIES_COLOURS[0])
                thresholds = _get_thresholds(check, points[-1][2], params)
                _finish_trend(
                    axes,
                    CHECK_UNITS[check],
                    thresholds,
                    from_zero=check not in ("rotor_bars", "temperature"),
                )
    return figures


def _get_thresholds(
    check: Check, result: RecordingResult, params: AssessmentParams
) -> Thresholds | None:
    """Return the limits of `check` that hold for `result`, or None if it has none."""
    match check:
        case "vibration_severity":
            classes = list_machine_classes(result.metadata, params.vibration_severity)
            _, warning, alarm = max(classes.values())
            return Thresholds(warning=warning, alarm=alarm) if len(classes) == 1 else None
        case "bearing":
            return Thresholds(warning=1, alarm=1)
        case "rotor_bars":
            return params.rotor_bars
        case "current_unbalance":
            return params.current_unbalance
    return result.temperature_thresholds


def _plot_series(
    axes: Axes, points: Sequence[tuple[datetime, float, RecordingResult]], colour: str
) -> None:
    days = np.array([time.replace(tzinfo=None) for time, _, _ in points], "datetime64[ms]")
    values = [value for _, value, _ in points]
    fills = ["white" if result.is_baseline else colour for _, _, result in points]
    axes.plot(days, values, color=colour)
    size = 18 if len(points) < 40 else 5
    axes.scatter(
        days, values, size, fills, edgecolors=colour, linewidths=0.8, zorder=3, clip_on=False
    )


def _finish_trend(axes: Axes, unit: str, thresholds: Thresholds | None, *, from_zero: bool) -> None:
    if thresholds:
        _draw_limits(axes, thresholds)
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.margins(y=0.12)
    axes.set_ylabel(unit)
    if from_zero:
        axes.set_ylim(bottom=0)


def _draw_limits(axes: Axes, thresholds: Thresholds) -> None:
    limits = {
        thresholds.warning: ("warning", WARNING_COLOUR),
        thresholds.alarm: ("alarm", ALARM_COLOUR),
    }
    if len(limits) == 1:
        limits[thresholds.alarm] = ("limit", ALARM_COLOUR)
    for value, (name, colour) in limits.items():
        axes.axhline(value, color=colour, linestyle="--", linewidth=0.9)
        axes.update_datalim([(0, value)], updatex=False)
        axes.annotate(
            name,
            (1.01, value),
            xycoords=("axes fraction", "data"),
            color=colour,
            va="center",
            size=7,
        )


def plot_evidence(evidence: Evidence, source: str, params: AssessmentParams) -> list[ReportFigure]:
    """Return the figures of one sensor in one recording. `source` names the recording."""
    figures: list[ReportFigure] = []
    if isinstance(evidence, Thermogram):
        _plot_thermogram(figures, evidence, source)
    elif isinstance(evidence, EnvelopeEvidence):
        _plot_envelope(figures, evidence, source)
    elif evidence.supply_hz:
        _plot_sidebands(figures, evidence, evidence.supply_hz, source, params.rotor_bars)
    else:
        _plot_vibration(figures, evidence, source, params.vibration_severity.band_hz[1])
    return figures


def _plot_trace(
    axes: Axes, spectrum: PowerSpectrum, values: np.ndarray, low_hz: float, high_hz: float
) -> float:
    """Plot `values` (bins,) between two frequencies, keeping every peak; return their maximum."""
    bins = spectrum.select_bins(low_hz, high_hz)
    frequencies_hz, values = spectrum.frequencies_hz[bins], values[bins]
    starts = np.arange(0, len(values), max(1, len(values) // MAX_TRACE_POINTS))
    axes.plot(frequencies_hz[starts], np.maximum.reduceat(values, starts), linewidth=0.7, zorder=3)
    axes.set(xlim=(low_hz, min(high_hz, spectrum.nyquist_hz)), xlabel="Hz")
    return float(values.max())


def _mark_frequency(axes: Axes, frequency_hz: float, label: str, colour: str = FAINT) -> None:
    axes.axvline(frequency_hz, color=colour, linestyle=":", linewidth=0.8)
    axes.annotate(
        label, (frequency_hz, 1.02), xycoords=("data", "axes fraction"), ha="center", size=7
    )


def _plot_vibration(
    figures: list[ReportFigure], evidence: SpectrumEvidence, source: str, max_hz: float
) -> None:
    spectrum, shaft_hz = evidence.spectrum, evidence.shaft_hz
    velocity = convert_to_velocity(spectrum, evidence.channels)
    is_velocity = velocity.power.any()
    shown = velocity if is_velocity else spectrum
    low_hz = max(3 * spectrum.resolution_hz, 0.3 * shaft_hz if shaft_hz else 5)
    high_hz = max((MARKED_ORDERS + 0.5) * shaft_hz if shaft_hz else max_hz, 10 * low_hz)
    index = int(shown.integrate_band(low_hz, high_hz).argmax())
    channel = evidence.channels[index]
    unit = shorten_labels([channel.unit or "raw unit"], 12)[0]
    speed = f" Harmonics of {60 * shaft_hz:.0f} rpm are marked." if shaft_hz else ""
    title = "Velocity spectrum" if is_velocity else "Vibration spectrum"
    with _create_axes(figures, title, f"{source}, channel {channel.name}.{speed}") as axes:
        _plot_trace(axes, shown, np.sqrt(shown.power[index]), low_hz, high_hz)
        axes.set(ylabel="mm/s RMS" if is_velocity else f"{unit} RMS", ylim=(0, None))
        for order in range(1, MARKED_ORDERS + 1):
            if shaft_hz and low_hz < order * shaft_hz < spectrum.nyquist_hz:
                _mark_frequency(axes, order * shaft_hz, f"{order}×")
    if spectrum.nyquist_hz > 2 * high_hz:
        caption = f"{source}. Bearing wear raises the resonances at high frequencies."
        with _create_axes(figures, "Broadband spectrum", caption) as axes:
            _plot_trace(
                axes, spectrum, power_to_db(spectrum.power[index]), low_hz, spectrum.nyquist_hz
            )
            axes.set(ylabel=f"dB re 1 {unit}", xlim=(0, None))


def _plot_envelope(figures: list[ReportFigure], evidence: EnvelopeEvidence, source: str) -> None:
    max_order = 3.3 * max(evidence.fault_orders.values(), default=5)
    depths = evidence.depths[: round(max_order / evidence.step_order)]
    note = " Lines mark each fault frequency's harmonics." * bool(evidence.fault_orders)
    with _create_axes(figures, "Envelope spectrum", f"{source}.{note}") as axes:
        orders = evidence.step_order * np.arange(len(depths))
        axes.plot(orders, depths, color=INK, linewidth=0.7, zorder=3)
        for (name, order), colour in zip(evidence.fault_orders.items(), COLOURS[1:], strict=False):
            harmonics = np.arange(order, orders[-1], order)
            axes.vlines(
                harmonics, 0, 1, colour, ":", transform=axes.get_xaxis_transform(), label=name
            )
        if evidence.fault_orders:
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=3, fontsize=7)
        axes.set(
            xlim=(0, orders[-1]),
            ylim=(0, None),
            xlabel="multiples of shaft speed",
            ylabel="modulation depth",
        )


def _plot_sidebands(
    figures: list[ReportFigure],
    evidence: SpectrumEvidence,
    supply_hz: float,
    source: str,
    limits: Thresholds,
) -> None:
    spectrum, sidebands_hz = evidence.spectrum, evidence.sidebands_hz
    half_width_hz = max(
        2.5 * (sidebands_hz[1] - supply_hz) if sidebands_hz else 0.2 * supply_hz,
        12 * spectrum.resolution_hz,
    )
    levels_db = power_to_db(spectrum.power[0] / spectrum.interpolate(np.array([supply_hz]))[0, 0])
    note = (
        "The limits apply to the mean of the two marked sidebands."
        if sidebands_hz
        else "The sidebands could not be located."
    )
    with _create_axes(
        figures, f"{evidence.sensor.capitalize()} spectrum", f"{source}. {note}"
    ) as axes:
        _plot_trace(
            axes, spectrum, levels_db, max(0, supply_hz - half_width_hz), supply_hz + half_width_hz
        )
        axes.set(ylabel="dB against the supply line", ylim=(-90, 3))
        _mark_frequency(axes, supply_hz, "f")
        for frequency_hz, label in zip(sidebands_hz, ("f(1 − 2s)", "f(1 + 2s)"), strict=False):
            _mark_frequency(axes, frequency_hz, label, INK)
        if sidebands_hz:
            _draw_limits(axes, limits)


def _plot_thermogram(figures: list[ReportFigure], thermogram: Thermogram, source: str) -> None:
    caption = f"{source}. Heating areas are outlined; the cross is {thermogram.hottest_c:.1f} °C."
    with _create_axes(figures, "Thermogram", caption) as axes:
        image = axes.imshow(thermogram.celsius, cmap="inferno")
        if min(thermogram.mask.shape) > 1:
            axes.contour(thermogram.mask, [0.5], colors="white", linewidths=0.6)
        axes.plot(*thermogram.hottest_pixel, "+", color=COLOURS[0], markersize=9)
        axes.set_axis_off()
        axes.figure.colorbar(image, ax=axes, label="°C")
