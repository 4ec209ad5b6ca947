"""One sensor's channels, checked for dead and clipped ones."""

from dataclasses import dataclass
from typing import Self

from motordiag.config import SignalQualityParams
from motordiag.datasets.conform import strip_serial_number
from motordiag.datasets.directory.signal_quality import find_channel_faults
from motordiag.datasets.joining import SensorSignal

MAINS_HZ = (50.0, 60.0)


def format_channel(name: str) -> str:
    """Return `name` for a sentence, in which a bare number becomes `channel 5`."""
    return f"channel {name}" if name.isdigit() else name


@dataclass(frozen=True)
class CheckedSignal(SensorSignal):
    """A sensor's signal, and for each channel None or a sentence on what is wrong with it."""

    defects: tuple[str | None, ...]

    @classmethod
    def from_signal(cls, signal: SensorSignal, params: SignalQualityParams) -> Self:
        """Return `signal` with its channels' defects."""
        faults = zip(signal.channels, find_channel_faults(signal.samples, params), strict=True)
        defects = tuple(fault and f"Channel {channel.name} {fault}." for channel, fault in faults)
        return cls(signal.samples, signal.sample_rate, signal.channels, defects)

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The names that identify the measuring point across recordings."""
        return tuple(strip_serial_number(channel.name) for channel in self.channels)

    def describe_defects(self) -> str:
        """Return the channels' defects with the remedy, or an empty string."""
        if not any(self.defects):
            return ""
        remedy = "Check the sensor, its cable and the input range, or leave it out of `channels`."
        return " ".join([*filter(None, self.defects), remedy])
