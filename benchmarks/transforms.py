"""The transforms against their peers, which are imported lazily because some are slow."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from benchmarks.harness import Case
from motordiag.studies.ensemble.transforms import compute_indicators
from motordiag.studies.gramian.transforms import (
    compute_gadf,
    compute_gasf,
    compute_recurrence_plot,
    rescale_series,
)
from motordiag.studies.timefreq.transforms import (
    compute_fsst,
    compute_music,
    compute_stft,
    split_frames,
)
from motordiag.studies.timefreq.wavelets import compute_cwt, compute_cwt_frequencies
from motordiag.transforms.heat import extract_heating_areas

# A few of the papers' inputs, and a larger batch of longer ones.
FRAMES = {"small": (4, 240, 320), "large": (24, 480, 640)}
SEGMENTS = {"small": (4, 5000), "large": (16, 10000)}
SERIES = {"small": (32, 3, 50), "large": (1024, 3, 50)}
WINDOWS = {"small": (4, 7, 1500), "large": (16, 7, 4000)}
WINDOW, HOP = 256, 128


def make_rha_cases(size: str) -> list[Case]:
    from skimage.morphology import erosion, reconstruction

    n, height, width = FRAMES[size]
    y, x = np.ogrid[-2 : 2 : height * 1j, -2 : 2 : width * 1j]
    noise = np.random.default_rng(0).normal(0, 8, (n, height, width))
    frames = (40 + 170 * np.exp(-(x**2) - y**2) + noise).clip(0, 255).astype(np.uint8)

    def extract_area(frame: np.ndarray) -> np.ndarray:
        mask = frame >= 0.35 * frame.max()
        return frame * (reconstruction(erosion(mask, np.ones((3, 3))), mask) > 0)

    run_motordiag = partial(extract_heating_areas, frames, alpha=0.35, seed_size=3)
    return [
        Case(
            "scikit-image",
            run_motordiag,
            lambda: [extract_area(item) for item in frames],
            assert_array_equal,
        )
    ]


def make_stft_cases(size: str) -> list[Case]:
    x = _generate_tones(SEGMENTS[size])
    taper = np.hamming(WINDOW).astype(np.float32)
    transform = signal.ShortTimeFFT(taper, HOP, fs=1)
    times = (x.shape[-1] - WINDOW) // HOP + 1

    def run_legacy_stft() -> np.ndarray:
        options = {"noverlap": WINDOW - HOP, "boundary": None, "padded": False}
        return np.abs(taper.sum() * signal.stft(x, window=taper, **options)[2]) ** 2

    run_motordiag = partial(compute_stft, x, window=WINDOW, hop=HOP)
    current = partial(transform.spectrogram, x, p0=0, p1=times, k_offset=WINDOW // 2)
    return [
        Case("scipy.signal.ShortTimeFFT", run_motordiag, current, _make_error_check(1e-5)),
        Case("scipy.signal.stft", run_motordiag, run_legacy_stft, _make_error_check(1e-5)),
    ]


def make_cwt_cases(size: str) -> list[Case]:
    import pywt
    import ssqueezepy

    x = _generate_tones(SEGMENTS[size])
    scales = 6 / (2 * np.pi * compute_cwt_frequencies(x.shape[-1], scales=64))
    morlet = ssqueezepy.Wavelet(("morlet", {"mu": 6}))

    def average_columns(coefficients: np.ndarray) -> np.ndarray:
        return (np.abs(coefficients) ** 2).reshape(len(x), 64, 50, -1).mean(axis=-1)

    def run_ssqueezepy() -> np.ndarray:
        coefficients = ssqueezepy.cwt(x, morlet, scales=scales[::-1], padtype="symmetric")[0]
        return average_columns(coefficients)[:, ::-1] * (2 / morlet.fn(6.0)) ** 2

    def run_pywavelets() -> np.ndarray:
        coefficients = pywt.cwt(x, scales, "cmor2.0-0.954930", method="fft")[0]
        return average_columns(coefficients.swapaxes(0, 1)) * 4 / scales[:, None]

    run_motordiag = partial(compute_cwt, x, wavelet="morlet", scales=64, times=50)
    return [
        Case("ssqueezepy", run_motordiag, run_ssqueezepy, _make_error_check(0.01)),
        # PyWavelets pads with zeros, and loses gain at small scales.
        Case("PyWavelets", run_motordiag, run_pywavelets, _make_error_check(0.15)),
    ]


def make_fsst_cases(size: str) -> list[Case]:
    from ssqueezepy import ssq_stft

    x = _generate_tones(SEGMENTS[size])
    # ssqueezepy weights each coefficient by the width of a bin.
    taper = WINDOW * signal.get_window(("kaiser", 10), WINDOW)

    def run_motordiag() -> np.ndarray:
        padded = np.pad(x, [(0, 0), (WINDOW // 2, WINDOW // 2 - 1)], "reflect")
        return compute_fsst(padded, window=WINDOW, beta=10, hop=1)

    def run_peer() -> np.ndarray:
        return np.abs(ssq_stft(x, taper, n_fft=WINDOW, preserve_transform=False)[0]) ** 2

    return [Case("ssqueezepy", run_motordiag, run_peer, _make_error_check(0.01))]


def make_music_cases(size: str) -> list[Case]:
    from spectrum.eigenfre import eigen

    x = _generate_tones(SEGMENTS[size])

    def run_peer() -> np.ndarray:
        frames = split_frames(x, window=WINDOW, hop=HOP)
        spectra = [[eigen(frame, 32, NSIG=16, NFFT=256)[0] for frame in row] for row in frames]
        return np.array(spectra)[..., 127::-1].mT

    def assert_same_peaks(actual: np.ndarray, expected: np.ndarray) -> None:
        # spectrum reads only the first 100 snapshots of a frame, so the heights differ.
        peaks = [
            np.sort(np.median(item, axis=-1).argsort()[:, -2:])
            for item in (actual[:, 1:], expected)
        ]
        assert_array_equal(*peaks)

    run_motordiag = partial(compute_music, x, window=WINDOW, hop=HOP, order=16, grid=256)
    return [Case("spectrum", run_motordiag, run_peer, assert_same_peaks)]


def make_gaf_cases(size: str) -> list[Case]:
    from pyts.image import GramianAngularField

    x = rescale_series(_generate_tones(SERIES[size]), scope="channel")
    fields = [GramianAngularField(method=method, sample_range=None) for method in "sd"]

    def run_peer() -> list[np.ndarray]:
        return [_run_pyts(field, x) for field in fields]

    return [
        Case("pyts", lambda: [compute_gasf(x), compute_gadf(x)], run_peer, _make_error_check(1e-5))
    ]


def make_recurrence_cases(size: str) -> list[Case]:
    from pyts.image import RecurrencePlot

    x = rescale_series(_generate_tones(SERIES[size]), scope="channel")
    run_motordiag = partial(compute_recurrence_plot, x, threshold=0.2, dimension=1, delay=1)
    return [
        Case(
            "pyts",
            run_motordiag,
            partial(_run_pyts, RecurrencePlot(threshold=0.2), x),
            _make_error_check(1e-5),
        )
    ]


def make_indicator_cases(size: str) -> list[Case]:
    x = _generate_tones(WINDOWS[size])

    def run_peer() -> np.ndarray:
        std = x.std(axis=-1)
        moments = stats.moment(x, order=[3, 4, 5, 6], axis=-1)
        skewness, *higher = (moment / std**k for k, moment in enumerate(moments, 3))
        rms = np.sqrt(np.mean(x**2, axis=-1))
        energy = np.mean(x[..., 1:-1] ** 2 - x[..., :-2] * x[..., 2:], axis=-1)
        counts = np.apply_along_axis(lambda row: np.histogram(row, 32)[0], -1, x)
        entropy = stats.entropy(counts, base=2, axis=-1)
        return np.stack([std, *higher, rms, skewness, energy, entropy], axis=-1)

    run_motordiag = partial(
        compute_indicators, x, entropy="shannon", bins=32, order=2, tolerance=0.2
    )
    return [Case("scipy.stats", run_motordiag, run_peer, partial(assert_allclose, atol=1e-3))]


def make_sample_entropy_cases(size: str) -> list[Case]:
    import antropy

    x = _generate_tones(WINDOWS[size])

    def run_motordiag() -> np.ndarray:
        return compute_indicators(x, entropy="sample", bins=32, order=2, tolerance=0.2)[..., -1]

    run_peer = partial(np.apply_along_axis, antropy.sample_entropy, -1, x)
    return [Case("antropy", run_motordiag, run_peer, partial(assert_allclose, atol=1e-3))]


def _generate_tones(shape: tuple[int, ...]) -> np.ndarray:
    """Return two tones, at 1/32 and 3/32 of the sample rate, in noise."""
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * (np.arange(shape[-1]) / 32 + rng.random((*shape[:-1], 1)))
    return (np.sin(phase) + 0.5 * np.sin(3 * phase) + rng.normal(0, 0.1, shape)).astype(np.float32)


def _run_pyts(encoder, x: np.ndarray) -> np.ndarray:
    """All channels in one call. The result is a view, so that reordering it costs pyts nothing."""
    points = x.shape[-1]
    return np.moveaxis(encoder.transform(x.reshape(-1, points)).reshape(*x.shape, points), 1, -1)


def _make_error_check(max_relative_error: float):
    """Return a check of the outputs' summed absolute difference over their total magnitude."""

    def check(actual: np.ndarray, expected: np.ndarray) -> None:
        error = np.abs(np.subtract(actual, expected)).sum() / np.abs(expected).sum()
        assert error <= max_relative_error, f"the outputs differ by {error:.2g} of their total"

    return check


CASES = {
    "rha": make_rha_cases,
    "stft": make_stft_cases,
    "cwt": make_cwt_cases,
    "fsst": make_fsst_cases,
    "music": make_music_cases,
    "gaf": make_gaf_cases,
    "recurrence": make_recurrence_cases,
    "indicators": make_indicator_cases,
    "sample_entropy": make_sample_entropy_cases,
}
