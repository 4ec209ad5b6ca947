"""The Gramian paper's healthy motor and its four faults, in three-phase current."""

from motordiag.config import BenchParams
from motordiag.datasets.simulated.bench import Rig
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT
from motordiag.datasets.writing import Dataset

RIG = Rig(
    specimen="motor1", motor=Motor(), channels=CURRENT, sample_rate=2000, loads=(1.0, 0.75, 0.5)
)
CLASSES = {
    "healthy": Faults(),
    "bearing": Faults(outer=0.4),
    "belt": Faults(loose_belt=0.5),
    "shaft": Faults(misalignment=0.4),
    "rotor": Faults(unbalance=0.4),
}


def simulate_dataset(bench: BenchParams) -> Dataset:
    """Return the recordings of `CLASSES`, in the size that `bench` sets."""
    return RIG.simulate_classes(CLASSES, bench)
