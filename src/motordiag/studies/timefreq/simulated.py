"""The time-frequency paper's 13 conditions, in stray flux and current."""

from motordiag.config import BenchParams
from motordiag.datasets.simulated.bench import Rig
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX
from motordiag.datasets.writing import Dataset

RIG = Rig(
    specimen="motor1",
    motor=Motor(pole_pairs=3, rated_slip=0.05),  # 1140 rpm
    channels=(*FLUX, CURRENT[0]),
    sample_rate=10_000,  # the current's; a data set has one rate, and flux is resampled later
    loads=(1.0, 0.9),
)
CLASSES = {
    "healthy": Faults(),
    "OR": Faults(outer=0.5),
    "NG": Faults(no_grease=0.5),
    "COR0": Faults(corrosion=0.28),
    "COR1": Faults(corrosion=0.35),
    "1BRB": Faults(broken_bars=0.33),
    "2BRB": Faults(broken_bars=0.41),
    "Mal0.8": Faults(misalignment=0.26),
    "Mal1.24": Faults(misalignment=0.32),
    "Mal1.6": Faults(misalignment=0.4),
    "UNB0": Faults(unbalance=0.33),
    "UNB1": Faults(unbalance=0.41),
    "LB": Faults(loose_bolt=0.5),
}


def simulate_dataset(bench: BenchParams) -> Dataset:
    """Return the recordings of `CLASSES`, in the size that `bench` sets."""
    return RIG.simulate_classes(CLASSES, bench)
