"""Simulate the current, stray flux and vibration of one run of a motor."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from motordiag.datasets.simulated.signals.machine import ORDERS, Faults, LineSpectrum, Motor, Tones
from motordiag.layout import Channel

CURRENT = tuple(Channel(name=f"current_{phase}", sensor="current", unit="A") for phase in "rst")
FLUX = tuple(Channel(name=f"flux_{axis}", sensor="flux", unit="uT") for axis in "xyz")
VIBRATION = tuple(
    Channel(name=f"vibration_{axis}", sensor="vibration", unit="m/s2") for axis in "xyz"
)
# Each channel's amplitude in its unit, and its lag in supply cycles.
AMPLITUDES_AND_LAGS = dict(
    zip(
        CURRENT + FLUX + VIBRATION,
        zip((3, 3, 3, 40, 90, 60, 1, 0.8, 0.5), (0, 1 / 3, 2 / 3) * 3, strict=True),
        strict=True,
    )
)
NOISE_RMS = {"current": 0.015, "flux": 0.004, "vibration": 0.2}  # below 500 Hz
MIN_TONE_AMPLITUDE = 2e-4  # far below that noise, so not worth computing

# Variation between runs, as the sigma of a log-normal factor.
LOAD_SIGMA = 0.06
SEVERITY_SIGMA = 0.15
GAIN_SIGMA = 0.04
NOISE_SIGMA = 0.2

DAMPING = 0.06  # of the resonances
POWER_FACTOR = 0.8  # sets the angle by which the voltage leads the current
INRUSH = 3  # extra current at standstill, in multiples of the running current


def simulate(
    motor: Motor,
    faults: Faults,
    channels: Sequence[Channel],
    *,
    sample_rate: float,
    seconds: float,
    startup_s: float,
    load: float,
    seed: int | Sequence[int],
) -> np.ndarray:
    """Return float32 (channels, samples), each channel in its own unit.

    `seconds` includes the start-up of `startup_s`. `load` is a fraction of the rated load.
    """
    rng = np.random.default_rng(seed)
    load *= rng.lognormal(sigma=LOAD_SIGMA)
    # The number of shorted turns is the same in every run.
    severities = {
        name: value * rng.lognormal(sigma=SEVERITY_SIGMA)
        for name, value in asdict(faults).items()
        if name not in ("stator_short", "shorted_phase")
    }
    spectrum = LineSpectrum(motor, replace(faults, **severities), load)
    time = np.arange(max(2, round(seconds * sample_rate))) / sample_rate
    # `speed` is a fraction of full speed. All phases follow `clock`, which lags in the start-up.
    speed = 1 - np.clip(1 - time / startup_s, 0, 1) ** 2 if startup_s else np.ones_like(time)
    clock = rng.uniform(0, 100) + np.cumsum(speed) / sample_rate
    run = _Run(spectrum, clock, speed, sample_rate, rng)
    return np.array([run.simulate_channel(channel) for channel in channels], dtype=np.float32)


class _Run:
    def __init__(
        self,
        spectrum: LineSpectrum,
        clock: np.ndarray,
        speed: np.ndarray,
        sample_rate: float,
        rng: np.random.Generator,
    ) -> None:
        self.spectrum, self.clock, self.speed = spectrum, clock, speed
        self.sample_rate, self.rng = sample_rate, rng
        self.bearing_response = self._simulate_bearing_response()

    def simulate_channel(self, channel: Channel) -> np.ndarray:
        amplitude, lag = AMPLITUDES_AND_LAGS[channel]
        spectrum, inrush = self.spectrum, 1 + INRUSH * (1 - self.speed)
        if channel.sensor == "current":
            tones = self._sum_tones(spectrum.list_current_tones(), lag)
            if spectrum.faults.stator_short:
                tones += self._simulate_short_circuit_current(lag)
            clean = tones * inrush * (0.5 + 0.5 * spectrum.load)
        elif channel.sensor == "flux":
            tones = self._sum_tones(spectrum.list_flux_tones(), lag)
            clean = tones * inrush + 0.1 * self.bearing_response
        else:
            tones = self._sum_tones(spectrum.list_vibration_tones(), lag)
            clean = (tones + 2 * self.bearing_response) * self.speed
        noise_rms = NOISE_RMS[str(channel.sensor)] * self.rng.lognormal(sigma=NOISE_SIGMA)
        noisy = clean + noise_rms * self._draw_white_noise()
        return np.asarray(amplitude * self.rng.lognormal(sigma=GAIN_SIGMA) * noisy)

    def _simulate_short_circuit_current(self, lag: float) -> np.ndarray:
        """Return the extra current of the phase with that `lag`, in units of the running current.

        The shorted turns are a resistive load on their phase, whose current returns through the
        other two. It adds equal positive and negative sequences of `stator_short` each.
        """
        faults = self.spectrum.faults
        shorted_lag = "rst".index(faults.shorted_phase) / 3
        amplitude = faults.stator_short * (2 if np.isclose(lag, shorted_lag) else -1)
        cycles = self.spectrum.motor.supply_hz * self.clock - shorted_lag
        return np.asarray(amplitude * np.cos(2 * np.pi * cycles + np.arccos(POWER_FACTOR)))

    def _sum_tones(self, tones: Tones, lag: float) -> np.ndarray:
        total = np.zeros(len(self.clock), dtype=np.float32)
        for hz, amplitude in tones:
            if amplitude > MIN_TONE_AMPLITUDE and hz < self.sample_rate / 2:
                # A harmonic of the supply, and its sidebands, lag by that multiple.
                cycles = hz * self.clock - lag * max(1, round(hz / self.spectrum.motor.supply_hz))
                # Without the whole cycles, the much faster float32 cosine stays accurate.
                phase = (cycles - np.floor(cycles)).astype(np.float32)
                total += float(amplitude) * np.cos(2 * np.pi * phase)
        return total

    def _simulate_bearing_response(self) -> np.ndarray:
        """Return the response of the housing's resonances to the bearing's impacts and friction."""
        faults = self.spectrum.faults
        # An inner-race defect passes through the load zone with the shaft, a ball's with the cage.
        force = (
            faults.outer * self._simulate_impacts(ORDERS["bpfo"], load_zone_order=0)
            + faults.inner * self._simulate_impacts(ORDERS["bpfi"], load_zone_order=1)
            + faults.ball * self._simulate_impacts(ORDERS["bsf"], load_zone_order=ORDERS["ftf"])
            + faults.corrosion
            * self._draw_white_noise()
            * self.rng.exponential(size=len(self.clock))
        )
        hz = np.fft.rfftfreq(len(force), 1 / self.sample_rate)
        ratios = hz / np.array(self.spectrum.motor.resonances_hz)[:, None]
        response = (2j * DAMPING * ratios / (1 - ratios**2 + 2j * DAMPING * ratios)).sum(axis=0)
        friction = 0.3 * faults.no_grease * self._draw_white_noise()
        return np.asarray(np.fft.irfft(np.fft.rfft(force) * response, len(force)) + friction)

    def _simulate_impacts(self, order: float, *, load_zone_order: float) -> np.ndarray:
        revolutions = self.spectrum.shaft_hz * self.clock
        indices = np.flatnonzero(np.diff(np.floor(order * revolutions)))
        modulation = 1 + 0.6 * np.cos(2 * np.pi * load_zone_order * revolutions[indices])
        force = np.zeros(len(revolutions))
        # An impulse keeps its area, and so the response its amplitude, at any sample rate.
        amplitudes = modulation * self.rng.lognormal(0, 0.2, len(indices))
        force[indices] = amplitudes * self.sample_rate / 500
        return force

    def _draw_white_noise(self) -> np.ndarray:
        """Return noise with an RMS of 1 below 500 Hz, at any sample rate."""
        return self.rng.normal(scale=np.sqrt(self.sample_rate / 1000), size=len(self.clock))
