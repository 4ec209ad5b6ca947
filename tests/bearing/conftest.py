from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import fft

from motordiag.bearing.classifier import classify_bearing
from motordiag.bearing.format1 import BearingModel, extract_indicators
from motordiag.layout import Facts
from motordiag.transforms.fault_frequencies import bearing_orders

FORMAT_1_MODEL = BearingModel(
    (Path(__file__).parents[1] / "released/stored/bearing.onnx").read_bytes()
)


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Strengths are RMS, in multiples of that of the broadband noise."""

    part: str = "outer"  # where the impacts come from
    impacts: float = 0
    balls: int = 9
    diameter_ratio: float = 0.203  # of the pitch diameter
    shaft_hz: float = 29.2
    sample_rate: float = 12_000
    seconds: float = 2
    resonance_hz: float = 3000
    slip: float = 0  # fraction by which the impacts' rate is off its kinematic value
    jitter: float = 0.005  # relative standard deviation of the time between impacts
    wander: float = 0.001  # fraction by which the speed varies
    speed_ramp: float = 0  # fraction by which the speed rises from start to end
    tones: float = 1  # harmonics of the shaft
    shaft_impacts: float = 0  # impacts locked to the shaft
    impacts_per_revolution: int = 1
    hum: float = 0  # impacts locked to the supply
    hum_hz: float = 100
    random_impacts: float = 0  # impacts at random times
    modulation_depth: float = 0  # depth of a smooth modulation at the frequency of `part`
    rpm_error: float = 0  # fraction by which the stated speed is off
    seed: int = 0

    @property
    def orders(self):
        return bearing_orders(
            balls=self.balls,
            ball_diameter=self.diameter_ratio,
            pitch_diameter=1,
            contact_angle_deg=0,
        )

    @property
    def facts(self):
        return Facts(rpm=60 * self.shaft_hz * (1 + self.rpm_error), **self.orders)

    def classify(self, samples=None, channels=(), **facts):
        """Return the built-in model's verdict, with `facts` in place of the stated ones."""
        return classify_bearing(
            self.simulate_vibration() if samples is None else samples,
            sample_rate=self.sample_rate,
            facts=self.facts.model_copy(update=facts),
            channels=channels,
        )

    def diagnose(self, samples=None, **facts):
        """Return the stored format-1 model's verdict."""
        stated = self.facts.model_copy(update=facts)
        settings = FORMAT_1_MODEL.settings.evidence
        return FORMAT_1_MODEL.decide(
            extract_indicators(
                self.simulate_vibration() if samples is None else samples,
                sample_rate=self.sample_rate,
                facts=stated,
                settings=settings,
            )
        )

    def simulate_vibration(self):
        """Return one channel, as (1, samples)."""
        rng = np.random.default_rng(self.seed)
        time = np.arange(round(self.seconds * self.sample_rate)) / self.sample_rate
        speed_deviation = self.wander * np.sin(2 * np.pi * (0.4 * time + rng.random()))
        speed_deviation += self.speed_ramp * (time / self.seconds - 0.5)
        revolutions = np.cumsum(self.shaft_hz * (1 + speed_deviation)) / self.sample_rate

        def simulate_ringing(clock, events, amplitudes=1):
            pulses = np.zeros(len(time) + 1)
            pulses[np.searchsorted(clock, events)] = amplitudes * rng.normal(1, 0.15, len(events))
            ratio = fft.rfftfreq(len(time), 1 / self.sample_rate) / self.resonance_hz
            response = fft.irfft(
                fft.rfft(pulses[:-1]) * ratio / (1 - ratio**2 + 0.12j * ratio), len(time)
            )
            return response / response.std()

        name = {"inner": "bpfi", "outer": "bpfo", "ball": "bsf"}[self.part]
        order = self.orders[name] * (1 + self.slip)
        impact_times = np.cumsum(rng.normal(1, self.jitter, int(revolutions[-1] * order))) / order
        # Impacts are strongest in the load zone, which an inner race or a ball passes through.
        modulation_order = {"inner": 1, "outer": 0, "ball": self.orders["ftf"]}[self.part]
        load = 1 + 0.7 * np.cos(2 * np.pi * modulation_order * impact_times)
        tones = sum(np.sin(2 * np.pi * (k * revolutions + rng.random())) / k for k in range(1, 13))
        signal = (
            rng.normal(size=len(time))
            * (1 + self.modulation_depth * np.sin(2 * np.pi * order * revolutions))
            + self.tones * tones
            + self.impacts * simulate_ringing(revolutions, impact_times, load)
            + self.shaft_impacts
            * simulate_ringing(
                revolutions, np.arange(0.1, revolutions[-1], 1 / self.impacts_per_revolution)
            )
            + self.hum * simulate_ringing(time, np.arange(0, time[-1], 1 / self.hum_hz))
            + self.random_impacts * simulate_ringing(time, rng.uniform(0, time[-1], 40))
        )
        return signal[None]


@pytest.fixture(scope="session")
def make_machine():
    return Machine


@pytest.fixture(scope="session")
def format1_settings():
    return FORMAT_1_MODEL.settings.evidence
