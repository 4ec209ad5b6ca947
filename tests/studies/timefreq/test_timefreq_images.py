import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motordiag.studies.timefreq.images import PARULA, render_images

POWER = np.random.default_rng(0).random((3, 129, 38), np.float32) ** 8
STYLES = [("rgb", "real"), ("grey", "real"), *(("dost", r) for r in ("real", "magnitude", "log"))]


def render(power, image="rgb", rendering="real", size=8, clip=1.0):
    power = np.asarray(power, np.float32)
    return render_images(power, size=size, range_db=60, image=image, rendering=rendering, clip=clip)


def test_colours_span_range_db_with_low_frequencies_at_bottom():
    colours = render([[[1, 1e-2], [1e-6, 0]]], size=2)[0]
    assert_array_equal(colours, PARULA[[[0, 0], [255, 170]]])
    assert colours[0, 0].argmax() == 2  # blue
    assert colours[1, 0].argmin() == 2  # yellow


def test_resizing_averages_areas_while_one_axis_grows():
    fine = POWER.repeat(64, axis=1).reshape(3, 64, 129, 38).mean(axis=2)
    exact = fine.repeat(64, axis=2).reshape(3, 64, 64, 38).mean(axis=3)
    assert_allclose(render(POWER, "grey", size=64), render(exact, "grey", size=64), atol=2)


def test_grey_is_the_luminance_of_the_colours():
    luminance = render(POWER) @ [0.299, 0.587, 0.114]
    assert_allclose(render(POWER, "grey")[..., 0], luminance, atol=0.6)


def test_dost_renderings_of_uniform_image():
    flat = np.ones((1, 8, 8))
    centre = 8 * (render(flat, "grey").max() / 255)  # the only coefficient that is not zero
    for rendering, clip, peak, rest in [
        ("real", 10, 127.5 * (1 + centre / 10), 127.5),
        ("magnitude", 10, 255 * centre / 10, 0),
        ("magnitude", 1, 255, 0),
        ("log", 1, 255, 0),
    ]:
        expected = np.full((8, 8), float(rest))
        expected[4, 4] = peak
        assert_allclose(render(flat, "dost", rendering, clip=clip)[0, ..., 0], expected, atol=0.5)


@pytest.mark.parametrize(("image", "rendering"), STYLES)
def test_image_is_independent_of_batch_and_gain(image, rendering):
    batch = render(POWER, image, rendering)
    assert (batch.shape, batch.dtype) == ((3, 8, 8, 3 if image == "rgb" else 1), np.uint8)
    assert_array_equal(batch[1:2], render(1024 * POWER[1:2], image, rendering))


@pytest.mark.filterwarnings("error")
def test_zero_power_maps_to_lowest_colour():
    assert (render(np.zeros((1, 20, 20))) == PARULA[0]).all()
