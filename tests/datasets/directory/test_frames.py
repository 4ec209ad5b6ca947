import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps


def load_frames(recording):
    return np.concatenate([*recording.load()])


def write_temperatures(rig, name, low, high):
    pixels = np.linspace(low, high, 192, dtype=np.float32).reshape(12, 16)
    rig.write_frame(name, pixels)


def test_directory_of_frames_is_a_recording_in_natural_order(rig):
    rig.write_frame("healthy/day 1/1.png")
    rig.write_frame("healthy/day 2/1.png", rig.rng.integers(0, 200, (24, 32), np.uint8))
    written = [rig.write_frame(f"worn/f{number}.png") for number in (1, 2, 10)]
    description, recordings = rig.load_dataset("frames")
    assert [*recordings] == ["healthy/day 1", "healthy/day 2", "worn"]
    assert np.array_equal(load_frames(recordings["worn"]), written)
    assert load_frames(recordings["healthy/day 2"]).shape == (1, 12, 16)
    assert description.layout.span == (0, 255)


def test_frames_share_one_temperature_scale(rig):
    write_temperatures(rig, "healthy/1.tif", 23.4, 40)
    write_temperatures(rig, "worn/1.tif", 23.4, 66.6)
    description, recordings = rig.load_dataset("frames")
    assert (description.layout.unit, description.layout.span) == ("celsius", (20, 70))
    assert [load_frames(recording).max() for recording in recordings.values()] == [102, 238]
    assert "span 20 to 70 °C" in rig.get_notes("frames")


def test_stated_span_is_used_unless_it_excludes_the_data(rig):
    write_temperatures(rig, "healthy/1.tif", 20, 40)
    write_temperatures(rig, "worn/1.tif", 20, 60)
    assert load_frames(rig.load_dataset("frames", span=(0, 51))[1]["healthy"]).max() == 200
    assert "worn/1.tif: values outside 0 to 51 are clipped" in rig.get_notes("frames", span=(0, 51))
    for span in ((100, 200), (60, 20)):
        assert "The `span` option" in rig.list_errors("frames", span=span)[0]


def test_palette_is_kept_for_diagnosis(rig):
    colours = colormaps["inferno"](np.arange(256), bytes=True)[:, :3]
    levels = rig.rng.integers(0, 256, (2, 12, 16))
    rig.write_frame("healthy/1.png", colours[levels[0]])
    rig.write_frame("worn/1.png", colours[levels[1]])
    description, recordings = rig.load_dataset("frames", palette="inferno")
    assert np.array_equal(description.layout.palette, colours)
    assert np.array_equal(load_frames(recordings["worn"]), levels[1:])


def test_blank_frames_and_other_scales_are_rejected(rig):
    rig.write_frame("healthy/1.png")
    rig.write_frame("worn/1.png")
    rig.write_frame("worn/2.png", np.zeros((12, 16), np.uint8))
    write_temperatures(rig, "worn/3.tif", 20, 60)
    blank, scale = rig.list_errors("frames")
    assert blank.startswith("worn/2.png: frame 1 is blank")
    assert scale.startswith("worn/3.tif: holds temperatures")


@pytest.mark.parametrize("copy", ["worn/0.bmp", "healthy/9.bmp"])
def test_repeated_frame_is_noted_and_a_copy_elsewhere_rejected(rig, copy):
    pixels = rig.write_frame("healthy/1.png")
    rig.write_frame("healthy/2.png", pixels)
    rig.write_frame("healthy/3.png")
    rig.write_frame("worn/1.png")
    assert "healthy/2.png: repeats the frame before it" in rig.get_notes("frames")
    rig.write_frame(copy, pixels)
    (error,) = rig.list_errors("frames")
    assert error.startswith(f"{copy}: is a duplicate: it holds the same frame as healthy/1.png")


@given(st.integers(0, 11), st.sampled_from([0, 30_000, 65_535]), st.booleans())
def test_outlying_frame_is_named_and_does_not_set_the_span(make_rig, index, value, is_one_pixel):
    rig = make_rig()
    frames = rig.rng.integers(7010, 7990, (12, 12, 16), np.uint16)
    frames[index, : 1 if is_one_pixel else 11, : 1 if is_one_pixel else 16] = value
    names = [f"{'healthy' if number < 6 else 'worn'}/{number}.png" for number in range(12)]
    for name, frame in zip(names, frames, strict=True):
        rig.write_frame(name, frame)
    description, _ = rig.load_dataset("frames")
    assert description.layout.span == (7000, 8000)
    assert f"{names[index]}: frame 1 ranges from" in "\n".join(description.notes)


def test_rare_hot_class_is_not_an_outlier(rig):
    for index in range(5):
        write_temperatures(rig, f"healthy/{index}.tif", 20, 25 + index / 10)
    write_temperatures(rig, "worn/1.tif", 20, 120)
    assert rig.load_dataset("frames")[0].layout.span == (20, 120)
