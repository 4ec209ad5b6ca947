"""Plot each family of signature features on simulated data, for docs/signature.md.

python -m tools.signature_figures
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motordiag.config import read_params
from motordiag.datasets.simulated.frames import simulate_thermal_frames
from motordiag.datasets.simulated.signals.machine import ORDERS, Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, VIBRATION, simulate
from motordiag.layout import Channel, SignalLayout
from motordiag.plotting.style import COLOURS, FAINT, create_figure, save_figure
from motordiag.studies.methods import signal_features as signals
from motordiag.studies.methods.frame_features import compute_heat_maps
from motordiag.studies.methods.parameters import FrameFeatureParams, SignalFeatureParams
from motordiag.studies.methods.signal_features import SignalContext
from motordiag.studies.thermal import simulated as thermal
from motordiag.transforms.fault_frequencies import compute_sideband_frequencies
from motordiag.transforms.heat import perturb_frames
from motordiag.transforms.spectrum import amplitude_to_db, compute_band_edges

MOTOR = Motor()
SAMPLE_RATE = 10_000
SECONDS = 2
SHAFT_HZ = MOTOR.shaft_hz(load=1)


@dataclass(frozen=True)
class Simulator:
    signals: SignalFeatureParams
    frames: FrameFeatureParams

    def run(self, channels: tuple[Channel, ...], count: int = 1, **faults: Any) -> SignalContext:
        """Return one window from each of `count` runs at full load."""
        timing = {"sample_rate": SAMPLE_RATE, "seconds": SECONDS, "startup_s": 0, "load": 1}
        runs = [simulate(MOTOR, Faults(**faults), channels, seed=i, **timing) for i in range(count)]
        layout = SignalLayout(channels=channels, sample_rate=SAMPLE_RATE)
        return SignalContext(np.array(runs), layout, MOTOR.facts(load=1), self.signals)


def plot_unbalance(figure: Figure, simulator: Simulator) -> None:
    axes = figure.subplots()
    for severity in (0.03, 0.15, 0.3, 0.6):
        result = dict(
            signals.compute_unbalance_features(simulator.run(VIBRATION, 6, unbalance=severity))
        )
        axes.plot([severity] * 6, result["vibration 1x per speed squared"], "o", color=COLOURS[0])
    axes.set(xlabel="severity of unbalance, six runs each", ylabel="1x amplitude / speed²")


def plot_orders(figure: Figure, simulator: Simulator) -> None:
    axes = figure.subplots()
    _plot_spectrum(
        axes, simulator.run(VIBRATION, misalignment=0.5), "misaligned", SHAFT_HZ, (0.5, 8.5)
    )
    _plot_spectrum(axes, simulator.run(VIBRATION), "healthy", SHAFT_HZ, (0.5, 8.5))
    _mark_frequencies(axes, np.arange(1, 9), "multiples of shaft speed")


def plot_envelope(figure: Figure, simulator: Simulator) -> None:
    axes = figure.subplots()
    for label, severity in [("outer race fault", 0.2), ("healthy", 0)]:
        power = np.mean(list(simulator.run(VIBRATION, outer=severity).iter_order_spectra()), axis=0)
        orders = np.arange(11 * signals.POINTS_PER_ORDER) / signals.POINTS_PER_ORDER
        axes.plot(orders, np.sqrt(power[0, 0, : len(orders)]), label=label, linewidth=0.8)
    axes.set(ylabel="amplitude in the envelope")
    _mark_frequencies(axes, ORDERS["bpfo"] * np.arange(1, 4), "multiples of shaft speed")


def plot_sequence(figure: Figure, simulator: Simulator) -> None:
    axes, healthy = figure.subplots(), simulator.run(CURRENT, 6)
    gains = 1 + 0.4 * np.eye(4)[:, 1:]
    for label, gain in zip(["healthy", *(f"phase {p} +40%" for p in "rst")], gains, strict=True):
        unbalanced = healthy.windows * gain[:, None]
        result = dict(
            signals.compute_sequence_features(
                SignalContext(unbalanced, healthy.layout, healthy.facts, simulator.signals)
            )
        )
        axes.plot(result["negative in phase"], result["negative in quadrature"], "o", label=label)
    axes.set(xlabel="negative / positive, in phase", ylabel="in quadrature")
    axes.set_aspect("equal", "datalim")
    axes.legend()


def plot_supply(figure: Figure, simulator: Simulator) -> None:
    axes = figure.subplots()
    _plot_spectrum(axes, simulator.run(CURRENT), "healthy current", MOTOR.supply_hz, (0.5, 8.5))
    _mark_frequencies(axes, np.arange(1, 9), "multiples of the supply frequency")


def plot_sidebands(figure: Figure, simulator: Simulator) -> None:
    axes, broken = figure.subplots(), simulator.run(CURRENT, broken_bars=0.5)
    _plot_spectrum(axes, broken, "broken bars", 1, (44, 76))
    _plot_spectrum(axes, simulator.run(CURRENT), "healthy", 1, (44, 76))
    lines = compute_sideband_frequencies(MOTOR.supply_hz, broken.shaft_hz[0], broken.facts)
    names = [f"{side} {k}broken bar" for side in ("lower", "upper") for k in ("", "second ")]
    _mark_frequencies(axes, np.array([lines[name] for name in names]), "Hz")


def plot_bands(figure: Figure, simulator: Simulator) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    for label, severity in [("corroded", 0.5), ("healthy", 0)]:
        result = simulator.run(VIBRATION, corrosion=severity).band_levels
        left.plot(_compute_band_centres(simulator), result.energy[0, 0], label=label)
        right.plot(_compute_band_centres(simulator), result.background[0, 0])
    left.set(title="energy", xlabel="Hz", ylabel="dB")
    right.set(title="background", xlabel="Hz")
    left.legend()


def plot_transfer(figure: Figure, simulator: Simulator) -> None:
    axes = figure.subplots()
    for label, severity in [("corroded", 0.2), ("healthy", 0)]:
        phase = simulator.run(VIBRATION, corrosion=severity).band_levels.compute_cross_phase(0, 1)
        axes.plot(_compute_band_centres(simulator), phase[0].real, label=label)
    axes.set(xlabel="Hz", ylabel="x to y, in phase")
    axes.legend()


def plot_heat(figure: Figure, simulator: Simulator) -> None:
    frames = next(
        simulate_thermal_frames(thermal.CLASSES["BD"], supply_hz=60, frames=1, warm_up=0, seed=[0])
    )
    (frame,) = perturb_frames(frames, np.random.default_rng(0), sigma=15, mean=5, blur=0)
    heat, grid, _ = compute_heat_maps(frame, simulator.frames)
    steps = {
        "a hot bearing, with noise": frame,
        "heat above ambient": heat,
        "the grid over the warm body": grid,
    }
    for axes, (title, image) in zip(figure.subplots(1, 3), steps.items(), strict=True):
        axes.imshow(image, cmap="inferno", aspect="auto")
        axes.set_title(title)
        axes.set_axis_off()


def _plot_spectrum(
    axes: Axes, context: SignalContext, label: str, unit_hz: float, span: tuple[float, float]
) -> None:
    step = context.spectrum.step_hz / unit_hz
    bins = np.arange(int(span[0] / step), int(span[1] / step))
    axes.plot(
        bins * step, amplitude_to_db(context.spectrum.phasors[0, 0, bins]), label=label, lw=0.7
    )
    axes.set(ylabel="dB")


def _mark_frequencies(axes: Axes, positions: np.ndarray, unit: str) -> None:
    for position in positions:
        axes.axvline(position, color=FAINT, linestyle=":", linewidth=0.8, zorder=0)
    axes.set(xlabel=f"{unit}; dotted lines are read")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _compute_band_centres(simulator: Simulator) -> list[float]:
    return [
        sum(edges) / 2
        for edges in pairwise(compute_band_edges(simulator.signals.bands) * SAMPLE_RATE / 2)
    ]


FIGURES = {
    "unbalance": (plot_unbalance, "Unbalance"),
    "orders": (plot_orders, "Shaft orders"),
    "envelope": (plot_envelope, "Envelope spectrum"),
    "sequence": (plot_sequence, "Negative sequence"),
    "supply": (plot_supply, "Supply harmonics"),
    "sidebands": (plot_sidebands, "Sidebands of the supply"),
    "bands": (plot_bands, "Bands"),
    "transfer": (plot_transfer, "Transfer between two axes"),
    "heat": (plot_heat, "Heat"),
}


def write_figures(params_path: Path, output_directory: Path) -> None:
    """Write one PNG file per entry of `FIGURES`, with the parameters in `params_path`."""
    values = read_params(params_path)
    simulator = Simulator(
        SignalFeatureParams(**values["ensemble"]["featurize"]["signature"]),
        FrameFeatureParams(**values["thermal"]["featurize"]["signature"]),
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, (plot, title) in FIGURES.items():
        with create_figure(f"{title} (simulated)", 7, 2.4) as figure:
            plot(figure, simulator)
        save_figure(figure, output_directory / f"{name}.png")


if __name__ == "__main__":
    write_figures(Path("params.yaml"), Path("docs/pictures/signature"))
