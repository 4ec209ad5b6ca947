from functools import partial

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, signal

from motordiag.errors import MotordiagError
from motordiag.studies.timefreq.transforms import compute_fsst, compute_music, compute_stft
from motordiag.studies.timefreq.wavelets import compute_cwt, compute_cwt_frequencies

TIME = np.arange(2048)
BINS = np.fft.rfftfreq(256)
ROWS = compute_cwt_frequencies(len(TIME), scales=64)
TRANSFORMS = {
    "stft": (partial(compute_stft, window=256, hop=128), BINS),
    "cwt": (partial(compute_cwt, wavelet="morlet", scales=64, times=16), ROWS),
    "fsst": (partial(compute_fsst, window=256, beta=10, hop=4), BINS),
    "music": (partial(compute_music, window=256, hop=128, order=4, grid=256), BINS),
}
parametrize_transforms = pytest.mark.parametrize(
    ("transform", "axis"), TRANSFORMS.values(), ids=TRANSFORMS
)


def make_tone(frequency):
    return np.cos(2 * np.pi * frequency * TIME + 1)[None]


def make_noise(rows=1, samples=2048):
    return np.random.default_rng(0).standard_normal((rows, samples), np.float32)


@parametrize_transforms
@pytest.mark.parametrize(("before", "after"), [(0.02, 0.31), (0.45, 0.113)])
def test_frequency_step_is_located_within_one_bin(transform, axis, before, after):
    x = np.where(TIME < 1024, make_tone(before), make_tone(after)) + 0.01 * make_noise()
    peaks = transform(x)[0].argmax(axis=0)
    third = len(peaks) // 3
    assert_allclose(peaks[1:third], np.abs(axis - before).argmin(), atol=1)
    assert_allclose(peaks[-third:-1], np.abs(axis - after).argmin(), atol=1)


@parametrize_transforms
def test_row_is_independent_of_batch(transform, axis):
    x = make_noise(5)
    batch = transform(x)
    assert (batch.shape[:2], batch.dtype) == ((5, len(axis)), np.float32)
    assert_array_equal(batch[3:4], transform(x[3:4]))


@parametrize_transforms
@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.filterwarnings("error")
def test_flat_signal_gives_finite_power(transform, axis, level):
    assert np.isfinite(transform(np.full((1, 2048), level, np.float32))).all()


@pytest.mark.parametrize(("window", "hop"), [(256, 128), (101, 7)])
def test_stft_matches_scipy(window, hop):
    x = make_noise(2)
    taper = signal.windows.hamming(window)
    options = {"nperseg": window, "noverlap": window - hop, "boundary": None, "padded": False}
    expected = np.abs(taper.sum() * signal.stft(x, window=taper, **options)[2]) ** 2
    assert_allclose(compute_stft(x, window=window, hop=hop), expected, rtol=1e-4, atol=1e-4)


def test_window_longer_than_signal_is_rejected():
    with pytest.raises(MotordiagError, match=r"window: .* 256 .* 100"):
        compute_stft(make_noise(samples=100), window=256, hop=128)


@pytest.mark.parametrize("samples", [1600, 1601])
def test_cwt_matches_convolution_with_the_morlet_wavelet(samples):
    x = make_noise(samples=samples)
    power = compute_cwt(x, wavelet="morlet", scales=20, times=16)[0]
    # Above a quarter of the sample rate, the sampled wavelet aliases.
    for row, frequency in enumerate(compute_cwt_frequencies(samples, scales=20)[:-3]):
        scale = 6 / (2 * np.pi * frequency)
        t = np.arange(-samples, samples + 1) / scale
        wavelet = np.sqrt(2 / np.pi) / scale * np.exp(6j * t - t**2 / 2)
        exact = signal.fftconvolve(np.pad(x[0], samples, "symmetric"), wavelet, "valid")
        expected = np.repeat(np.abs(exact) ** 2, 16).reshape(16, -1).mean(axis=1)
        assert_allclose(power[row], expected, atol=0.03 * expected.mean())


@pytest.mark.parametrize(
    "wavelet", ["morlet", "morl", "mexh", "gaus4", "cgau4", "cmor1.5-1.0", "fbsp2-1.0-1.5"]
)
@pytest.mark.parametrize("row", [25, 55])
def test_cwt_of_unit_tone_has_unit_power(wavelet, row):
    power = compute_cwt(make_tone(ROWS[row]), wavelet=wavelet, scales=64, times=16)[0, :, 8]
    assert abs(power.argmax() - row) <= 1
    assert power[row] == pytest.approx(1, abs=0.03)


def test_named_wavelet_matches_pywavelets():
    x, name = make_noise(), "cmor1.0-1.0"
    scales = 1 / ROWS[30]
    coefficients = pywt.cwt(x[0], [scales], name)[0]
    expected = 4 / scales * (np.abs(coefficients) ** 2).reshape(16, -1).mean(axis=1)
    power = compute_cwt(x, wavelet=name, scales=64, times=16)[0, 30]
    assert_allclose(power[2:-2], expected[2:-2], rtol=0.1)


@pytest.mark.parametrize("name", ["db4", "nonsense", "cmor1.5", ""])
def test_unknown_wavelet_is_rejected(name):
    with pytest.raises(MotordiagError, match=f"wavelet: '{name}'"):
        compute_cwt(make_noise(), wavelet=name, scales=8, times=8)


@pytest.mark.parametrize("window", [256, 255])
def test_fsst_concentrates_tone_in_one_bin(window):
    power = compute_fsst(make_tone(40.3 / window), window=window, beta=10, hop=1)[0]
    # The coefficients of a unit tone add up to half the window's length.
    assert_allclose(power[40], (window / 2) ** 2, rtol=0.01)
    assert np.delete(power, 40, axis=0).max() < 1e-5 * power.max()


def test_fsst_tracks_chirp():
    x = signal.chirp(TIME, f0=0.1, t1=2048, f1=0.2)[None]
    peaks = compute_fsst(x, window=256, beta=10, hop=1)[0].argmax(axis=0)
    assert_allclose(peaks, 256 * (0.1 + 0.1 * TIME[128:-127] / 2048), atol=1)


@pytest.mark.parametrize("order", [3, 8])
def test_music_matches_the_singular_vectors_of_the_snapshots(order):
    x = make_tone(0.2)[0, :128] + 0.3 * make_noise()[0, :128]
    snapshots = linalg.hankel(x[: 1 - 2 * order], x[-2 * order :])
    noise_space = linalg.svd(np.vstack([snapshots, snapshots[:, ::-1]]))[2][order:]
    expected = 1 / (np.abs(np.fft.rfft(noise_space, 64)) ** 2).sum(axis=0)
    assert_allclose(
        compute_music(x[None], window=128, hop=1, order=order, grid=64)[0, :, 0], expected, 1e-5
    )


def test_music_resolves_tones_within_one_fft_bin():
    x = make_tone(100 / 512) + make_tone(106 / 512) + 0.001 * make_noise()
    spectrum = compute_music(x, window=64, hop=64, order=4, grid=512)[0, :, 0]
    assert sorted(spectrum.argsort()[-2:]) == [100, 106]


def test_music_order_too_high_for_window_is_rejected():
    with pytest.raises(MotordiagError, match=r"order: .* 16 .* 32"):
        compute_music(make_noise(), window=32, hop=16, order=16, grid=64)
