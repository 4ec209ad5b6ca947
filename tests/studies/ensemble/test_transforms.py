import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist

from motordiag.errors import MotordiagError
from motordiag.studies.ensemble.plots import compute_anova
from motordiag.studies.ensemble.transforms import INDICATORS, compute_indicators

WINDOWS = np.random.default_rng(0).gamma(2, size=(3, 2, 500)).astype(np.float32)
parametrize_entropy = pytest.mark.parametrize("entropy", ["shannon", "sample"])


def compute_named_indicators(x, entropy="shannon", bins=16, order=2):
    table = compute_indicators(x, entropy=entropy, bins=bins, order=order, tolerance=0.2)
    return dict(zip(INDICATORS, np.moveaxis(table, -1, 0), strict=True))


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 1e5), (1e-9, 0), (1e9, 0)])
@pytest.mark.parametrize("bins", [16, 300])
def test_indicators_match_scipy_at_any_gain_and_offset(gain, offset, bins):
    windows = gain * WINDOWS + offset
    x = windows[1, 1].astype(float)
    expected = {
        "std": x.std(),
        "kurtosis": stats.kurtosis(x, fisher=False),
        "fifth_moment": stats.moment(stats.zscore(x), 5),
        "sixth_moment": stats.moment(stats.zscore(x), 6),
        "rms": np.sqrt(np.mean(x**2)),
        "skewness": stats.skew(x),
        "teager_kaiser": np.mean(x[1:-1] ** 2 - x[:-2] * x[2:]),
        "entropy": stats.entropy(np.histogram(x, bins)[0], base=2),
    }
    actual = {
        name: column[1, 1] for name, column in compute_named_indicators(windows, bins=bins).items()
    }
    assert actual == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize("radians", [0.003, 0.3, 3])
def test_teager_kaiser_energy_of_tone_matches_closed_form(radians):
    tone = 3 * np.sin(radians * np.arange(5000), dtype=np.float32)
    energy = compute_named_indicators(tone[None, None])["teager_kaiser"]
    assert_allclose(energy, (3 * np.sin(radians)) ** 2, rtol=1e-3)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_sample_entropy_matches_brute_force(order):
    x = WINDOWS[1, 1]
    templates = sliding_window_view(x, order + 1)
    short, long = (
        np.sum(pdist(item, "chebyshev") <= 0.2 * x.std()) for item in (templates[:, :-1], templates)
    )
    assert_allclose(
        compute_named_indicators(WINDOWS, "sample", order=order)["entropy"][1, 1],
        np.log(short / long),
        1e-6,
    )


def test_sample_entropy_without_matches_is_finite_maximum():
    assert_allclose(
        compute_named_indicators(np.arange(7.0)[None, None], "sample")["entropy"], np.log(10), 1e-6
    )


@parametrize_entropy
@pytest.mark.filterwarnings("error")
def test_flat_window_has_only_rms(entropy):
    actual = compute_named_indicators(np.full((1, 1, 100), -0.3, np.float32), entropy)
    assert actual.pop("rms") == np.float32(0.3)
    assert_array_equal(list(actual.values()), 0)


@parametrize_entropy
def test_window_is_independent_of_batch(entropy):
    batch = np.tile(WINDOWS, (30, 1, 1))
    expected = compute_named_indicators(WINDOWS[2:], entropy)
    for name, column in compute_named_indicators(batch, entropy).items():
        assert_array_equal(column[-1:], expected[name], strict=True)


@pytest.mark.parametrize(("entropy", "min_samples"), [("shannon", 3), ("sample", 4)])
def test_short_window_is_rejected(entropy, min_samples):
    assert np.isfinite(
        list(compute_named_indicators(WINDOWS[..., :min_samples], entropy).values())
    ).all()
    with pytest.raises(MotordiagError, match=f"at least {min_samples} samples"):
        compute_named_indicators(WINDOWS[..., : min_samples - 1], entropy)


def test_anova_of_two_classes_is_the_squared_t_test():
    features, targets = WINDOWS[:, 0].T, np.arange(500) % 2
    expected = stats.ttest_ind(features[::2], features[1::2])
    assert_allclose(
        compute_anova(features, targets), [expected.statistic**2, expected.pvalue], 1e-3
    )


@pytest.mark.filterwarnings("error")
def test_anova_stays_finite_on_constant_columns():
    targets = np.arange(9) // 3
    statistic, p = compute_anova(np.column_stack([np.ones(9), targets]), targets)
    assert np.isfinite(statistic).all()
    assert (statistic[0], p.tolist()) == (0, [1, 0])
