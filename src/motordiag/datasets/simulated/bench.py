"""Simulated data sets: their description, the names and seeds of their recordings, and rigs."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

from motordiag.config import BenchParams
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import simulate
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Layout, SignalLayout


def describe_dataset(layout: Layout) -> DatasetDescription:
    """Return the description of a simulated data set in `layout`."""
    return DatasetDescription(
        name="simulated",
        origin="simulated",
        credit="motordiag's simulated bench",
        layout=layout,
        healthy="healthy",
        notes=("These data are simulated: a score shows that the pipeline works, nothing more.",),
        protocol="recording",
    )


def name_recordings[Condition](
    prefix: str, count: int, conditions: Sequence[Condition]
) -> Iterator[tuple[str, Condition]]:
    """Yield `count` zero-padded names, each with the next of `conditions`, which repeat."""
    names = (f"{prefix}-{number:0{len(str(count))}}" for number in range(1, count + 1))
    return zip(names, cycle(conditions))


def derive_seed(name: str, bench_seed: int) -> tuple[int, int]:
    """Return a recording's seed. It depends on `name`, so adding a class changes no other."""
    return bench_seed, zlib.crc32(name.encode())


@dataclass(frozen=True, kw_only=True)
class Rig:
    """A motor with its sensors, on which the signal studies simulate their recordings."""

    specimen: str
    motor: Motor
    channels: tuple[Channel, ...]
    sample_rate: float  # Hz
    loads: tuple[float, ...]  # fractions of the rated load, used in rotation

    def simulate_classes(self, classes: dict[str, Faults], bench: BenchParams) -> Dataset:
        """Return a data set with the number of recordings per class that `bench` sets."""
        count = bench.sizes[bench.size].recordings
        layout = SignalLayout(channels=self.channels, sample_rate=self.sample_rate)
        return describe_dataset(layout), [
            recording
            for label, faults in classes.items()
            for recording in self.simulate_recordings(label, faults, count, bench)
        ]

    def simulate_recordings(
        self, label: str, faults: Faults, count: int, bench: BenchParams
    ) -> list[Recording]:
        """Return `count` recordings with `faults`. Samples are computed when they are loaded."""
        size = bench.sizes[bench.size]
        simulate_run = partial(
            simulate,
            self.motor,
            faults,
            self.channels,
            sample_rate=self.sample_rate,
            seconds=size.length,
            startup_s=size.startup,
        )
        return [
            Recording(
                name=name,
                label=label,
                specimen=self.specimen,
                condition=f"{load:.0%}",
                facts=self.motor.facts(load),
                load=partial(simulate_run, load=load, seed=derive_seed(name, bench.seed)),
            )
            for name, load in name_recordings(label or self.specimen, count, self.loads)
        ]
