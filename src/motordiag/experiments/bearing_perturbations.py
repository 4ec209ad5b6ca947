"""Wrong facts and degraded signals, under which a bearing verdict must be right or a decline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft

from motordiag.layout import Channel, Facts
from motordiag.transforms.fault_frequencies import bearing_orders

SPEED_RAMP = 0.1
UPSAMPLING = 4  # linear interpolation would attenuate the demodulated bands without it
CLIPPING_LEVEL = 0.5  # in standard deviations
VELOCITY_BAND_HZ = (10, 1000)
EXCERPT_SECONDS = 0.4
CARRIER_HZ, CARRIER_SIDEBANDS, MOTOR_SLIP, MAX_SUPPLY_HZ = 4000, np.arange(-8, 9, 2), 0.025, 65
# A 6203 and a 6205. Each recording gets the one that is further from its own bearing.
OTHER_BEARINGS = [
    bearing_orders(balls=count, ball_diameter=ratio, pitch_diameter=1, contact_angle_deg=0)
    for count, ratio in ((8, 0.2367), (9, 0.2034))
]


@dataclass(frozen=True)
class BearingInput:
    """One recording, as a bearing check receives it."""

    samples: np.ndarray  # (channels, samples)
    sample_rate: float
    facts: Facts
    channels: tuple[Channel, ...]

    @property
    def centred(self) -> np.ndarray:
        return np.asarray(self.samples - self.samples.mean(axis=1, keepdims=True))


def replace_orders(source: BearingInput) -> BearingInput:
    """State the fault frequencies of another common bearing."""
    orders = max(OTHER_BEARINGS, key=lambda other: abs(other["bpfo"] - (source.facts.bpfo or 0)))
    return replace(source, facts=source.facts.model_copy(update=orders))


def scale_rpm(source: BearingInput, factor: float) -> BearingInput:
    """State `factor` times the catalogue's speed."""
    rpm = factor * (source.facts.rpm or 0)
    return replace(source, facts=source.facts.model_copy(update={"rpm": rpm}))


def add_speed_ramp(source: BearingInput) -> BearingInput:
    """Resample so that the speed rises by SPEED_RAMP over the recording, about its mean."""
    count = source.samples.shape[1]
    size = fft.next_fast_len(count, real=True)
    upsampled = UPSAMPLING * fft.irfft(fft.rfft(source.centred, size), UPSAMPLING * size)
    time = np.arange(count) / count
    positions = UPSAMPLING * count * (time + SPEED_RAMP * (time**2 - time) / 2)
    grid = np.arange(upsampled.shape[1])
    return replace(source, samples=np.array([np.interp(positions, grid, row) for row in upsampled]))


def clip_samples(source: BearingInput) -> BearingInput:
    """Clip each channel at CLIPPING_LEVEL standard deviations."""
    limit = CLIPPING_LEVEL * source.samples.std(axis=1, keepdims=True)
    return replace(source, samples=np.clip(source.centred, -limit, limit))


def integrate_to_velocity(source: BearingInput) -> BearingInput:
    """Integrate within VELOCITY_BAND_HZ, and state the unit mm/s."""
    count, (low_hz, high_hz) = source.samples.shape[1], VELOCITY_BAND_HZ
    hz = fft.rfftfreq(count, 1 / source.sample_rate)
    response = ((hz >= low_hz) & (hz <= high_hz)) / (2j * np.pi * np.maximum(hz, low_hz))
    return replace(
        source,
        samples=fft.irfft(fft.rfft(source.centred) * response, count),
        channels=tuple(channel.model_copy(update={"unit": "mm/s"}) for channel in source.channels),
    )


def cut_excerpt(source: BearingInput) -> BearingInput:
    """Keep the first EXCERPT_SECONDS."""
    return replace(source, samples=source.samples[:, : round(EXCERPT_SECONDS * source.sample_rate)])


def add_inverter(source: BearingInput) -> BearingInput:
    """Add a PWM carrier and its sidebands, with the signal's own RMS. `supply_hz` is not stated."""
    synchronous_hz = (source.facts.rpm or 0) / 60 / (1 - MOTOR_SLIP)
    pole_pairs = np.clip(MAX_SUPPLY_HZ // synchronous_hz, 1, 3)
    hz = CARRIER_HZ + CARRIER_SIDEBANDS * pole_pairs * synchronous_hz
    time = np.arange(source.samples.shape[1]) / source.sample_rate
    tones = 1 / (1 + np.abs(CARRIER_SIDEBANDS) / 3) @ np.cos(2 * np.pi * np.outer(hz, time))
    rms = source.samples.std(axis=1, keepdims=True)
    return replace(source, samples=source.centred + rms * tones / tones.std())


PERTURBATIONS: dict[str, Callable[[BearingInput], BearingInput]] = {
    "other_orders": replace_orders,
    "rpm_high": partial(scale_rpm, factor=1.07),
    "rpm_low": partial(scale_rpm, factor=0.93),
    "rpm_halved": partial(scale_rpm, factor=0.5),
    "speed_ramp": add_speed_ramp,
    "clipping": clip_samples,
    "velocity": integrate_to_velocity,
    "excerpt": cut_excerpt,
    "inverter": add_inverter,
}
