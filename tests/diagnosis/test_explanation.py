"""What `--explain` plots."""

import numpy as np
import pytest

import motordiag
from motordiag.diagnosis.explanation import compute_heat_maps
from motordiag.studies.core.onnx_model import OnnxModel

BEARING_OPTIONS = {"sample_rate": 12_000, "rpm": 1800, "bpfo": 3.585, "bpfi": 5.415}


def generate_impacts(rate_hz):
    """Return 2 s of noise at 12 kHz, with a 30 Hz shaft line and impacts that ring at 3.5 kHz."""
    time_s = np.arange(24_000) / 12_000
    delay_s = time_s % (1 / rate_hz)
    impacts = 4 * np.exp(-600 * delay_s) * np.sin(2 * np.pi * 3500 * delay_s)
    return impacts + np.sin(2 * np.pi * 30 * time_s) + np.random.default_rng(0).normal(size=24_000)


def test_envelope_spectrum_is_of_the_channel_that_decided(explanation_axes, tmp_path):
    noise = np.random.default_rng(1).normal(size=24_000)
    samples = np.stack([noise, generate_impacts(30 * 3.585)])
    verdict = motordiag.load("bearing").diagnose(samples, explain=tmp_path, **BEARING_OPTIONS)
    bars, _, envelope = explanation_axes
    assert verdict.label == "outer"
    assert [bar.get_width() > 1 for bar in bars.patches] == [False, True, False, False]
    hz, levels_db = envelope.lines[0].get_data()
    assert hz[levels_db.argmax()] == pytest.approx(30 * 3.585, abs=1)


def test_model_without_envelope_features_shows_only_the_spectrum(
    stored_model, current, explanation_axes, tmp_path
):
    stored_model.diagnose(current, sample_rate=2000, explain=tmp_path)
    (spectrum,) = [axes for axes in explanation_axes if axes.get_xlabel() == "Hz"]
    assert spectrum.get_title().startswith("Spectrum of current_r")
    hz, levels_db = spectrum.lines[0].get_data()
    assert hz[levels_db.argmax()] == pytest.approx(60, abs=2.5)
    overlays = [axes.images[1].get_array() for axes in explanation_axes if axes.images]
    assert overlays and all(np.ptp(overlay) > 0 for overlay in overlays)


def test_signature_model_shows_the_envelope_that_its_features_read(
    stored_path, explanation_axes, tmp_path, root
):
    path = stored_path.parent / "format1" / "gramian-signature.onnx"
    current = np.load(root / "tests/released/stored/recordings/gramian.npy").astype(np.float32)
    model = motordiag.load(path)
    means = model._predictor.card.feature_means
    for name in [name for name in means if name.startswith("envelope/")]:
        del means[name]
    means["envelope/current_s outer race lines"] = 0.0
    options = BEARING_OPTIONS | {"sample_rate": 2000, "rpm": 1740, "supply_hz": 60}
    model.diagnose(current, explain=tmp_path, **options)
    assert explanation_axes[-1].get_title().startswith("Envelope spectrum of current_s")
    assert np.ptp(explanation_axes[-1].lines[0].get_ydata()) > 0


def test_heat_map_of_a_vector_graph_peaks_at_the_pixel_that_it_reads():
    class PixelModel:
        takes_vectors, make_inputs = True, OnnxModel.make_inputs

        def run_graph(self, inputs):
            odds = np.exp(inputs["features"][:, 2 * 24 + 20])
            return np.column_stack([1 / (1 + odds), odds / (1 + odds)])

    image = np.zeros((12, 24), np.uint8)
    image[2, 20] = 3
    (heat_map,) = compute_heat_maps(PixelModel(), image, 1)
    assert heat_map.effect[2, 20] == pytest.approx(3, abs=1e-4)
    assert not heat_map.effect[4:].any() and not heat_map.effect[:, :18].any()
