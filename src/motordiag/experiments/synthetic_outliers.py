"""Out-of-distribution inputs that a model must decline, in the shape and level of a valid one."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps
from scipy import signal

from motordiag.layout import FrameLayout, Layout, SignalLayout, require_layout

MAINS_HZ = (50, 60)
PHOTOGRAPHS = (  # those that scikit-image ships
    *("astronaut.png", "brick.png", "camera.png", "cell.png", "chelsea.png", "clock_motion.png"),
    *("coffee.png", "coins.png", "grass.png", "gravel.png", "hubble_deep_field.jpg", "ihc.png"),
    *("microaneurysms.png", "moon.png", "motorcycle_left.png", "page.png", "retina.jpg"),
    *("rocket.jpg", "text.png"),
)


def iter_synthetic_outliers(
    valid: np.ndarray, layout: Layout, rng: Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name of each kind of outlier, and an array of the shape and type of `valid`.

    `valid` is a signal (channels, samples) or frames (frames, height, width).
    """
    if isinstance(layout, FrameLayout):
        yield "dead", _make_uniform_frames(valid, rng)
        yield "stopped", _make_cold_frames(valid, rng)
        yield "noise", _make_noise_frames(valid, rng)
        yield "wrong_kind", _make_artificial_frames(valid, rng)
        yield "photograph", _make_photograph(valid, rng)
        return
    layout = require_layout(layout, SignalLayout)
    time_s = np.arange(valid.shape[1]) / layout.sample_rate
    is_vibration = any(channel.sensor == "vibration" for channel in layout.channels)
    yield "dead", _make_dead_channel(valid, rng)
    yield "stopped", _make_stopped_signal(valid, time_s, rng)
    yield "noise", _match_level(_make_noise(valid.shape, rng, slope=int(rng.integers(3))), valid)
    yield "wrong_kind", _make_other_signal(valid, time_s, rng, is_vibration=is_vibration)


def _draw_mains_hz(rng: Generator) -> float:
    return float(rng.choice(MAINS_HZ))


def _make_dead_channel(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """One channel is zero, stuck, toggling its least significant bit, or zero from halfway."""
    outlier = valid.copy()
    channel = outlier[rng.integers(len(valid))]
    toggling = channel.mean() + channel.std() / 1000 * rng.integers(-1, 2, len(channel))
    truncated = np.where(np.arange(len(channel)) < len(channel) / 2, channel, 0)
    channel[:] = [0, channel.max(), toggling, truncated][rng.integers(4)]
    return outlier


def _make_stopped_signal(valid: np.ndarray, time_s: np.ndarray, rng: Generator) -> np.ndarray:
    """Sensor noise and mains hum in any ratio, 20 to 50 dB below the running motor."""
    hum = _make_tones(len(valid), time_s, rng, hz=_draw_mains_hz(rng), harmonic_amplitude=0.3)
    mixture = rng.standard_normal(valid.shape) + rng.uniform(0, 3) * hum
    return _match_level(mixture, valid, gain_db=rng.uniform(-50, -20))


def _make_other_signal(
    valid: np.ndarray, time_s: np.ndarray, rng: Generator, *, is_vibration: bool
) -> np.ndarray:
    """Current in place of vibration or the reverse, a chirp, or a tachometer's pulses."""
    hz, amplitude = (_draw_mains_hz(rng), 0.03) if is_vibration else (rng.uniform(10, 60), 0.5)
    tones = _make_tones(len(valid), time_s, rng, hz=hz, harmonic_amplitude=amplitude)
    noise_level = rng.uniform(0.003, 0.03) if is_vibration else rng.uniform(0.5, 2)
    other_sensor = tones + noise_level * rng.standard_normal(valid.shape)
    max_hz = 0.4 / time_s[1]
    chirp = signal.chirp(time_s, rng.uniform(0, max_hz / 4), time_s[-1], max_hz)
    pulses = signal.square(2 * np.pi * rng.uniform(10, 60) * time_s, rng.uniform(0.1, 0.5))
    selected = [other_sensor, other_sensor, chirp, pulses][rng.integers(4)]
    return _match_level(np.broadcast_to(selected, valid.shape), valid)


def _make_uniform_frames(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """Black, white or any one level, with or without noise."""
    level = [0, 255, rng.uniform(0, 255)][rng.integers(3)]
    return _quantize_levels(level + rng.choice([0, 2]) * rng.standard_normal(valid.shape))


def _make_cold_frames(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """The same scene, at most two levels above ambient."""
    ambient = np.quantile(valid, 0.25)
    heat = (valid - ambient) / (valid.max() - ambient)
    return _quantize_levels(ambient + rng.uniform(0, 2) * heat + rng.standard_normal(valid.shape))


def _make_noise_frames(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """Uniform noise over all levels, or Gaussian noise with the mean and deviation of `valid`."""
    noises = rng.uniform(0, 255, valid.shape), rng.normal(valid.mean(), valid.std(), valid.shape)
    return _quantize_levels(noises[rng.integers(2)])


def _make_artificial_frames(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """A negative, a gradient, or a spectrogram."""
    gradient = np.linspace(0, valid.max(), valid.shape[2])
    bands = np.abs(_make_noise((valid.shape[1],), rng, slope=2))[:, None]
    spectrogram = valid.max() * bands / bands.max() * rng.uniform(0.5, 1, valid.shape)
    selected = [255 - valid, gradient, spectrogram][rng.integers(3)]
    return _quantize_levels(np.broadcast_to(selected, valid.shape))


def _make_photograph(valid: np.ndarray, rng: Generator) -> np.ndarray:
    """In grey, because the reader already rejects colours that are on no palette."""
    image = _load_photograph(str(rng.choice(PHOTOGRAPHS)), valid.shape[:0:-1])
    return np.broadcast_to(image[:, :: rng.choice([1, -1])], valid.shape)


def _make_tones(
    channel_count: int, time_s: np.ndarray, rng: Generator, *, hz: float, harmonic_amplitude: float
) -> np.ndarray:
    """A unit sine and its third and fifth harmonics, a third of a cycle later in each channel."""
    cycles = hz * time_s + np.arange(channel_count)[:, None] / 3 + rng.uniform()
    amplitudes = {1: 1, 3: harmonic_amplitude, 5: harmonic_amplitude}
    tones = [amplitude * np.sin(2 * np.pi * k * cycles) for k, amplitude in amplitudes.items()]
    return np.asarray(np.sum(tones, axis=0))


def _make_noise(shape: tuple[int, ...], rng: Generator, *, slope: float) -> np.ndarray:
    """Noise whose power falls as frequency ** -`slope`: white for 0, pink for 1, brown for 2."""
    spectrum = np.fft.rfft(rng.standard_normal(shape))
    return np.fft.irfft(spectrum / np.arange(1, spectrum.shape[-1] + 1) ** (slope / 2), shape[-1])


def _match_level(samples: np.ndarray, valid: np.ndarray, *, gain_db: float = 0) -> np.ndarray:
    gain = 10 ** (gain_db / 20) * valid.std(axis=1) / samples.std(axis=1)
    return np.asarray(valid.mean(axis=1, keepdims=True) + gain[:, None] * samples, np.float32)


def _quantize_levels(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.round().clip(0, 255), np.uint8)


@cache
def _load_photograph(name: str, size: tuple[int, int]) -> np.ndarray:
    with (files("skimage.data") / name).open("rb") as file:
        return np.asarray(ImageOps.fit(Image.open(file).convert("L"), size))
