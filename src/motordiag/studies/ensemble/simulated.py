"""The ensemble paper's three levels of bearing corrosion, and its second, unlabelled motor."""

from dataclasses import replace

from motordiag.config import BenchParams
from motordiag.datasets.simulated.bench import Rig
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX, VIBRATION
from motordiag.datasets.writing import Dataset

RIG = Rig(
    specimen="motor1",
    motor=Motor(),
    channels=(CURRENT[0], *FLUX, *VIBRATION),
    sample_rate=1000,
    loads=(0.3, 0.35),
)
CLASSES = {
    "healthy": Faults(corrosion=0.15),
    "corrosion1": Faults(corrosion=0.3, outer=0.03),
    "corrosion2": Faults(corrosion=0.5, outer=0.06, unbalance=0.04),
}
SECOND_RIG = replace(
    RIG,
    specimen="motor2",
    motor=Motor(pole_pairs=3, rated_slip=0.05, resonances_hz=(300, 2800)),
    loads=(0.75, 1.0),
)


def simulate_dataset(bench: BenchParams) -> Dataset:
    """Return the recordings of `CLASSES`, and the unlabelled ones of `SECOND_RIG`."""
    description, labelled = RIG.simulate_classes(CLASSES, bench)
    count = len(SECOND_RIG.loads)
    unlabelled = SECOND_RIG.simulate_recordings("", CLASSES["corrosion2"], count, bench)
    return description, labelled + unlabelled
