import matplotlib
import numpy as np
import pytest
from PIL import Image

from motordiag.plotting.figures import compute_grid_shape, shorten_labels
from motordiag.plotting.style import (
    TARGET_FILE_BYTES,
    count_columns,
    create_figure,
    save_figure,
    wrap_text,
)


def render_title(title, path):
    with create_figure(title, 3, 1) as figure:
        save_figure(figure, path)
    return path.read_bytes()


@pytest.mark.filterwarnings("error")  # a missing glyph is a warning
@pytest.mark.parametrize(
    "pair",
    [("정상", "고장"), ("轴承", "转子"), ("ベア", "モタ"), ("Шум", "Ток"), ("Ρεύμα", "Βλάβη")],
)
def test_other_scripts_have_glyphs(pair, tmp_path):
    first, second = (render_title(word, tmp_path / "word.png") for word in pair)
    assert first != second


def test_dollars_are_not_maths(tmp_path):
    assert render_title(r"$a_{$ \frac", tmp_path / "a.png") != render_title("", tmp_path / "b.png")


def test_the_users_own_style_is_neither_used_nor_changed(tmp_path):
    plain = render_title("title", tmp_path / "a.png")
    with matplotlib.rc_context({"figure.facecolor": "red", "font.size": 30}):
        assert render_title("title", tmp_path / "b.png") == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_noise_stays_small_and_the_background_white(tmp_path):
    with create_figure("noise", 4.8, 4.3) as figure:
        figure.subplots().imshow(np.random.default_rng(0).random((200, 200)), cmap="Blues")
        save_figure(figure, tmp_path / "noise.png")
    assert (tmp_path / "noise.png").stat().st_size < TARGET_FILE_BYTES
    assert Image.open(tmp_path / "noise.png").convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_wide_characters_wrap_sooner():
    latin, korean = (wrap_text(letter * 40, 1.3, font_size=8).splitlines() for letter in "a정")
    assert (len(latin), len(korean)) == (2, 4)


def test_long_names_keep_both_ends():
    assert shorten_labels(["healthy", "outer race, drive end"], 12) == ["healthy", "outer …e end"]
    assert count_columns(shorten_labels(["轴" * 30], 12)[0]) <= 12


def test_names_that_would_look_alike_are_numbered():
    assert shorten_labels(["aaaa1bbbb", "aaaa2bbbb"], 6) == ["1. aaa…bb", "2. aaa…bb"]


def test_rows_are_filled_evenly():
    assert [compute_grid_shape(count, 8) for count in (2, 9, 13, 40)] == [
        (1, 2),
        (2, 5),
        (2, 7),
        (5, 8),
    ]
