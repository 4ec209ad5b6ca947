import numpy as np
import onnx
import pytest
from onnx import parser
from pydantic import ValidationError
from scipy.spatial.distance import mahalanobis, pdist

from motordiag.config import NoveltyParams, read_default_params
from motordiag.models import novelty_fit
from motordiag.models.embedding import SKETCH_WIDTH, compute_sketch, expose_embedding
from motordiag.models.novelty import NoveltyDetector
from motordiag.models.novelty_fit import EmbeddedWindows, fit_detector, fit_prototypes

PARAMS = NoveltyParams(**read_default_params()["ensemble"]["train"]["gate"]["novelty"])
WIDTH, WINDOW_COUNT = 12, 8
CENTRES = 6 * np.eye(3, WIDTH)  # the third class is never trained on
SLOPE = 10 * np.eye(WIDTH)[5]
BLOCKS = {"first": np.arange(4), "second": np.arange(4, WIDTH)}


def draw_windows(rng, target, log_speed, window_count=WINDOW_COUNT):
    offset = CENTRES[target] + log_speed * SLOPE + 0.2 * rng.standard_normal(WIDTH)
    return offset + rng.standard_normal((window_count, WIDTH))


def make_windows(log_speeds=(0, 0.3, 0.6, 0.9), repeats=4):
    rng = np.random.default_rng(0)
    recordings = [(target, speed) for speed in log_speeds for target in (0, 1)] * repeats
    targets, speeds = np.repeat(recordings, WINDOW_COUNT, axis=0).T
    embeddings = np.concatenate([draw_windows(rng, *recording) for recording in recordings])
    indices = np.arange(len(embeddings)) // WINDOW_COUNT
    return EmbeddedWindows(embeddings, targets.astype(int), indices, speeds)


def fit_by_speed(windows, is_independent=True):
    masks = [windows.log_speeds == speed for speed in np.unique(windows.log_speeds)]
    splits = [(windows.select(~mask), windows.select(mask)) for mask in masks]
    return fit_detector(
        windows, splits, BLOCKS, PARAMS, class_count=3, is_independent=is_independent
    )


def measure_decline_rate(detector, target, log_speed, *, stated, window_count=WINDOW_COUNT):
    """Return the fraction of 100 recordings of class `target` that are too far from class 0."""
    rng = np.random.default_rng(1)
    means = (draw_windows(rng, target, log_speed, window_count).mean(axis=0) for _ in range(100))
    options = {"class_index": 0, "window_count": window_count, "log_speed": stated}
    scores = [detector.score(mean, **options) for mean in means]
    return np.mean([score.distance > score.limit for score in scores])


@pytest.fixture(scope="module")
def detector():
    return fit_by_speed(make_windows())


@pytest.mark.parametrize("log_speed", [0.15, 0.9, 1.3])
def test_known_class_passes_and_unseen_class_is_declined_at_any_speed(detector, log_speed):
    assert measure_decline_rate(detector, 0, log_speed, stated=log_speed) <= 0.05
    assert measure_decline_rate(detector, 2, log_speed, stated=log_speed) == 1


def test_recording_is_compared_at_its_stated_speed(detector):
    assert measure_decline_rate(detector, 0, 0.9, stated=0) >= 0.95
    assert measure_decline_rate(detector, 0, 0.9, stated=None) <= 0.05
    assert measure_decline_rate(detector, 2, 0.9, stated=None) == 1


def test_limit_allows_for_the_noise_of_a_single_window(detector):
    assert detector.limits[0] > 2 * detector.limits[-1]
    assert measure_decline_rate(detector, 0, 0.3, stated=0.3, window_count=1) <= 0.05


def test_score_names_the_deviating_block(detector):
    for column, expected in [(3, "first"), (8, "second")]:
        embedding = CENTRES[0] + 9 * np.eye(WIDTH)[column]
        score = detector.score(embedding, class_index=0, window_count=8, log_speed=0)
        assert score.block_name == expected


@pytest.mark.parametrize(("class_index", "value"), [(2, 0), (0, np.inf)])
def test_untrained_class_and_overflow_are_infinitely_far(detector, class_index, value):
    with np.errstate(invalid="ignore"):
        embedding = np.full(WIDTH, float(value))
        score = detector.score(embedding, class_index=class_index, window_count=1, log_speed=0)
    assert score.distance == np.inf


def test_one_unusual_validation_group_does_not_raise_the_limit():
    windows = make_windows(log_speeds=[0], repeats=16)
    groups = windows.recordings // 8
    windows.embeddings[groups == 0, 3] += 50
    splits = [(windows.select(groups != k), windows.select(groups == k)) for k in range(4)]
    detector = fit_detector(windows, splits, BLOCKS, PARAMS, class_count=3, is_independent=True)
    assert measure_decline_rate(detector, 2, 0, stated=None) == 1
    # The group is still training data, so recordings like it pass.
    embedding = CENTRES[0] + 50 * np.eye(WIDTH)[3]
    score = detector.score(embedding, class_index=0, window_count=8, log_speed=None)
    assert score.distance < score.limit


def test_limit_has_a_floor_without_independent_validation_recordings():
    windows = make_windows()
    windows.embeddings[windows.targets == 1] += 100
    independent, dependent = fit_by_speed(windows), fit_by_speed(windows, is_independent=False)
    assert dependent.limits[-1] > 5 * independent.limits[-1]


def test_whitening_gives_the_mahalanobis_distance_with_shrinkage(monkeypatch):
    monkeypatch.setattr(novelty_fit, "RECORDING_OFFSET_WEIGHT", 1)
    windows = make_windows(log_speeds=[0])
    windows.embeddings[:, 4] += 3 * windows.embeddings[:, 6]
    [block] = fit_prototypes(windows, {"": np.arange(WIDTH)}, PARAMS).blocks
    parts = (windows.embeddings[windows.targets == target] for target in (0, 1))
    covariance = np.mean([np.cov(part.T, bias=True) for part in parts], axis=0)
    shrunk = (covariance + PARAMS.shrinkage * np.diag(covariance.diagonal())) / PARAMS.shrinkage
    pair = windows.embeddings[[0, 9]]
    expected = mahalanobis(*pair, np.linalg.inv(shrunk))
    assert pdist(block.whiten(pair, np.zeros(2)))[0] == pytest.approx(expected, rel=1e-3)


def test_stored_form_is_deterministic_bounded_and_complete(detector):
    text = detector.model_dump_json()
    assert text == fit_by_speed(make_windows()).model_dump_json()
    assert len(fit_by_speed(make_windows(repeats=40)).model_dump_json()) < 1.5 * len(text)
    options = {"class_index": 1, "window_count": 3, "log_speed": 0.2}
    restored = NoveltyDetector.model_validate_json(text)
    assert restored.score(CENTRES[2], **options) == detector.score(CENTRES[2], **options)


@pytest.mark.parametrize("limits", ["not base64", "", [np.nan], [0.0], [1.0], None])
def test_damaged_limits_are_rejected(detector, limits):
    with pytest.raises(ValidationError):
        NoveltyDetector.model_validate(detector.model_dump() | {"limits": limits})


def test_sketch_preserves_distances():
    values = np.random.default_rng(0).random((6, 9000))
    assert compute_sketch(values).shape == (6, SKETCH_WIDTH)
    np.testing.assert_allclose(pdist(compute_sketch(values)), pdist(values), rtol=0.1)


def test_embedding_is_the_input_of_the_last_dense_layer():
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        network (float[rows, 1] x) => (float[rows, 1] scores) <float[1, 1] w = {2}> {
            first = MatMul (x, w)
            hidden = Relu (first)
            scores = Gemm (hidden, w)
            constant = MatMul (w, w)
        }""")
    expose_embedding(model)
    onnx.checker.check_model(model)
    assert [output.name for output in model.graph.output] == ["scores", "embedding"]
    assert model.graph.node[-1].input == ["hidden"]
