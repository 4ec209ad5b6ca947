"""The thermal paper's nine conditions, each as a list of additional heat sources."""

from functools import partial

from motordiag.config import BenchParams
from motordiag.datasets.simulated.bench import derive_seed, describe_dataset, name_recordings
from motordiag.datasets.simulated.frames import (
    HEIGHT,
    SPAN_C,
    WIDTH,
    HeatSource,
    simulate_thermal_frames,
)
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Facts, FrameLayout

LAYOUT = FrameLayout(height=HEIGHT, width=WIDTH, unit="celsius", span=SPAN_C)
RPM = {50: 2985, 60: 3590}  # by supply frequency
CLASSES: dict[str, list[HeatSource]] = {
    "healthy": [],
    "BD": [HeatSource(128, 125, 14, 22, 15)],
    "HBRB": [HeatSource(80, 125, 36, 7, 8)],
    "1BRB": [HeatSource(80, 125, 42, 24, 13)],
    "UNB": [HeatSource(30, 125, 12, 24, 13), HeatSource(80, 172, 48, 9, 12)],
    "MIS": [HeatSource(150, 125, 20, 14, 17), HeatSource(230, 126, 12, 12, 14)],
    "GB25": [HeatSource(195, 105, 12, 12, 9)],
    "GB50": [HeatSource(195, 120, 24, 32, 13)],
    "GB75": [HeatSource(195, 120, 32, 44, 19), HeatSource(262, 128, 32, 26, 9)],
}


def simulate_dataset(bench: BenchParams) -> Dataset:
    """Return the recordings of `CLASSES`, in the size that `bench` sets."""
    size = bench.sizes[bench.size]
    frame_count = max(1, round(size.length))
    simulate_run = partial(simulate_thermal_frames, frames=frame_count, warm_up=size.startup)
    return describe_dataset(LAYOUT), [
        Recording(
            name=name,
            label=label,
            specimen="motor1",
            condition=f"{supply_hz} Hz",
            facts=Facts(supply_hz=supply_hz, rpm=RPM[supply_hz]),
            load=partial(
                simulate_run, fault, supply_hz=supply_hz, seed=derive_seed(name, bench.seed)
            ),
        )
        for label, fault in CLASSES.items()
        for name, supply_hz in name_recordings(label, size.recordings, list(RPM))
    ]
