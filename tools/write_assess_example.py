"""Write examples/simulated-plant/: monthly recordings of three simulated motors.

Run it from the repository's root. Signals are stored as float16 to keep the files small.
"""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import numpy as np

from motordiag.datasets.simulated.frames import SPAN_C, HeatSource, simulate_thermal_frames
from motordiag.datasets.simulated.signals.machine import ORDERS, Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, VIBRATION, simulate

OUTPUT_DIRECTORY = Path("examples/simulated-plant")
MOTOR = Motor(supply_hz=50, rated_slip=0.03)
LOAD = 0.85
BASELINE_COUNT = 3
VIBRATION_GAIN = 0.2  # puts a sound motor in zone B
FRAME_BINNING = 4
COLUMNS = (
    *("path", "recording", "specimen", "time", "label", "sensor", "unit", "sample_rate"),
    *("channel_names", "poles", "rated_rpm", "power_kw", "support", "bpfo", "bpfi", "bsf", "ftf"),
)


@dataclass(frozen=True)
class History:
    """A motor's sensors, and its faults and its bearing's extra heat in K, month by month."""

    specimen: str
    power_kw: float
    sensors: tuple[str, ...]
    faults: list[Faults]
    bearing_heat_k: list[float] = field(default_factory=list)


HISTORIES = (
    History(
        "Pump 1 (simulated)",
        22,
        ("vibration", "infrared"),
        [Faults(outer=severity) for severity in (0, 0, 0, 0, 0.04, 0.1, 0.25, 0.6)],
        [0, 0, 0, 0, 2, 5, 10, 16],
    ),
    History(
        "Fan 2 (simulated)",
        30,
        ("current",),
        [Faults(broken_bars=severity) for severity in (0, 0, 0, 0, 0, 0.015, 0.035, 0.06)],
    ),
    History("Conveyor 3 (simulated)", 18.5, ("vibration", "current"), [Faults()] * 4),
)


def simulate_sensor(
    history: History, index: int, sensor: str
) -> tuple[np.ndarray, dict[str, object]]:
    """Return one sensor's array in the recording of that index, and its manifest columns."""
    seed = [crc32(history.specimen.encode()), index]
    if sensor == "infrared":
        bearing = HeatSource(128, 125, 14, 18, history.bearing_heat_k[index])
        (levels,) = simulate_thermal_frames(
            [bearing], supply_hz=MOTOR.supply_hz, frames=1, warm_up=0, seed=seed
        )
        _, height, width = levels.shape
        blocks = levels.reshape(
            1, height // FRAME_BINNING, FRAME_BINNING, width // FRAME_BINNING, FRAME_BINNING
        )
        return np.interp(blocks.mean(axis=(2, 4)), (0, 255), SPAN_C), {}
    channels, sample_rate, seconds, gain = (
        (CURRENT, 500, 8, 12) if sensor == "current" else (VIBRATION[:1], 12_000, 2, VIBRATION_GAIN)
    )
    samples = simulate(
        MOTOR,
        history.faults[index],
        channels,
        sample_rate=sample_rate,
        seconds=seconds,
        startup_s=0,
        load=LOAD,
        seed=seed,
    )
    columns: dict[str, object] = {
        "sensor": sensor,
        "unit": channels[0].unit,
        "sample_rate": sample_rate,
    }
    if sensor == "current":
        return gain * samples.T, columns | {"channel_names": "Ia+Ib+Ic"}
    orders = {name: round(order, 3) for name, order in ORDERS.items()}
    return gain * samples[0], columns | {"channel_names": "DE"} | orders


def write_example(directory: Path) -> None:
    """Write the recordings and manifest.csv into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    last_month = max(len(history.faults) for history in HISTORIES)
    with (directory / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for history in HISTORIES:
            for index in range(len(history.faults)):
                month = f"2026-{last_month - len(history.faults) + index + 1:02}"
                recording = f"{history.specimen.split()[0].lower()}-{month}"
                for sensor in history.sensors:
                    array, columns = simulate_sensor(history, index, sensor)
                    np.save(directory / f"{recording}-{sensor}.npy", array.astype(np.float16))
                    writer.writerow(
                        {
                            "path": f"{recording}-{sensor}.npy",
                            "recording": recording,
                            "specimen": history.specimen,
                            "time": f"{month}-05",
                            "label": "healthy" if index < BASELINE_COUNT else "",
                            "poles": 2 * MOTOR.pole_pairs,
                            "rated_rpm": round(60 * MOTOR.shaft_hz(1)),
                            "power_kw": history.power_kw,
                            "support": "rigid",
                            **columns,
                        }
                    )


if __name__ == "__main__":
    write_example(OUTPUT_DIRECTORY)
