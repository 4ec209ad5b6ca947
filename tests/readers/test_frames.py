import struct
import zlib

import cv2
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import scipy.io
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from motordiag.readers import ReadOptions, read_recording
from motordiag.readers.palettes import _DETECTED_PALETTES, load_palette

ROW, COLUMN = np.mgrid[:48, :64]
HOT_SPOT = (241 * np.exp(-((ROW - 20) ** 2 + (COLUMN - 30) ** 2) / 500)).astype(np.uint8)


def write_stack(path, stack):
    if path.suffix == ".npy":
        np.save(path, stack)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"frames": np.moveaxis(stack, 0, -1), "fps": 9})
    elif path.suffix == ".tif":
        tifffile.imwrite(path, stack, photometric="minisblack", byteorder=">")
    elif path.suffix == ".tiff":
        cv2.imwritemulti(str(path), list(stack))
    elif path.stem == "grey":
        cv2.imwrite(str(path), stack[0])
    else:
        code = cv2.COLOR_GRAY2BGRA if path.stem == "rgba" else cv2.COLOR_GRAY2BGR
        cv2.imwrite(str(path), cv2.cvtColor(stack[0], code))


@pytest.mark.parametrize(
    ("name", "count", "dtype", "unit"),
    [
        *[(name, 1, "uint8", "level") for name in ["grey.png", "rgba.png", "grey.bmp", "rgb.bmp"]],
        *[(name, 1, "uint16", "count") for name in ["grey.png", "rgb.png"]],
        *[
            (name, 5, dtype, unit)
            for name in ["plain.tif", "lzw.tiff", "stack.npy", "stack.mat"]
            for dtype, unit in [("uint8", "level"), ("uint16", "count"), ("float32", "celsius")]
        ],
    ],
)
@settings(max_examples=5)
@given(height=st.integers(5, 40), width=st.integers(5, 40), seed=st.integers(0, 99))
def test_reads_back_unscaled(tmp_path_factory, name, count, dtype, unit, height, width, seed):
    max_value = 60_000 if dtype == "uint16" else 200
    stack = np.random.default_rng(seed).uniform(20, max_value, (count, height, width)).astype(dtype)
    path = tmp_path_factory.mktemp("frames") / name
    write_stack(path, stack)
    frames = read_recording(path)
    np.testing.assert_array_equal(frames.pixels, stack, strict=True)
    assert (frames.unit, frames.palette) == (unit, None)


@pytest.mark.parametrize("fraction", [0.1, 0.6, 0.93])
@pytest.mark.parametrize("name", ["grey.png", "rgb.bmp", "grey.jpg", "plain.tif", "lzw.tiff"])
def test_truncated_frames_are_refused(tmp_path, read_error, name, fraction):
    path = tmp_path / name
    write_stack(path, np.stack([HOT_SPOT] * 3))
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert "truncated" in read_error(path)


@pytest.mark.parametrize("name", ["frame.png", "frame.bmp", "frame.tif"])
@pytest.mark.parametrize("indexed", [False, True])
def test_false_colour_maps_to_stretched_indices(tmp_path, name, indexed):
    image = Image.fromarray(HOT_SPOT)
    image.putpalette(load_palette("bnut").tobytes())
    (image if indexed else image.convert("RGB")).save(tmp_path / name)
    frames = read_recording(tmp_path / name)
    np.testing.assert_array_equal(frames.pixels[0], np.round(HOT_SPOT * (255 / 241)))
    assert frames.palette == "bnut"


@pytest.mark.parametrize("palette", ["COLORMAP_INFERNO", "COLORMAP_JET", "COLORMAP_VIRIDIS"])
def test_lossy_false_colour_is_detected(tmp_path, palette):
    Image.fromarray(load_palette(palette)[HOT_SPOT]).save(tmp_path / "frame.jpg", quality=98)
    frames = read_recording(tmp_path / "frame.jpg")
    assert frames.palette == palette
    assert np.abs(frames.pixels[0] - HOT_SPOT.astype(int)).mean() < 2


def test_bnut_shares_no_colour_with_other_detected_palettes():
    bnut, *others = (set(map(bytes, load_palette(name))) for name in _DETECTED_PALETTES)
    assert bnut.isdisjoint(set().union(*others))


def test_palette_by_name_file_or_colours(tmp_path, read_error):
    colours = load_palette("cool")
    path = tmp_path / "frame.png"
    Image.fromarray(colours[HOT_SPOT]).save(path)
    np.savetxt(tmp_path / "camera.csv", colours, fmt="%d", delimiter=";", header="r;g;b")
    np.savetxt(tmp_path / "fractions.csv", colours / 255, delimiter=",")
    files = [str(file) for file in tmp_path.glob("*.csv")]
    for palette in ["cool", *files, tuple(map(tuple, colours.tolist()))]:
        np.testing.assert_array_equal(
            read_recording(path, ReadOptions(palette=palette)).pixels[0], HOT_SPOT
        )
    assert "matches no known palette" in read_error(path)
    assert "do not match the palette bnut" in read_error(path, palette="bnut")
    assert "names no palette" in read_error(path, palette="lava")
    assert "does not exist" in read_error(path, palette="absent.csv")
    assert "must list" in read_error(path, palette=((0, 0, 0), (0, 0, 300)))


def test_frame_that_fits_two_palettes_is_refused(tmp_path, read_error):
    dark_colours = load_palette("COLORMAP_INFERNO")[HOT_SPOT // 24]
    Image.fromarray(dark_colours).save(tmp_path / "frame.jpg", quality=70)
    assert "`palette` option" in read_error(tmp_path / "frame.jpg")


@pytest.mark.parametrize("save", [scipy.io.savemat, hdf5storage.savemat])
def test_matlab_cell_of_colour_frames(tmp_path, save):
    levels = np.stack([HOT_SPOT, HOT_SPOT // 2, HOT_SPOT // 4])
    cell = np.empty((1, 3), object)
    cell[0] = list(load_palette("COLORMAP_JET")[levels])
    save(str(tmp_path / "frames.mat"), {"imagenes_celda": cell})
    np.testing.assert_array_equal(read_recording(tmp_path / "frames.mat").pixels, levels)


def test_matrix_of_a_camera_shape_is_a_frame(tmp_path, read_error):
    np.save(tmp_path / "frame.npy", HOT_SPOT / 2)
    assert read_recording(tmp_path / "frame.npy").pixels.shape == (1, 48, 64)
    np.save(tmp_path / "frame.npy", np.where(HOT_SPOT > 9, HOT_SPOT, np.nan))
    assert "NaN" in read_error(tmp_path / "frame.npy")


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_frames_that_claim_a_huge_size_are_refused(tmp_path, read_error, side):
    png, tif = tmp_path / "grey.png", tmp_path / "plain.tif"
    for path in png, tif:
        write_stack(path, HOT_SPOT[np.newaxis])
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)
    with tifffile.TiffFile(tif, mode="r+") as file:
        for tag in "ImageWidth", "ImageLength":
            file.pages[0].tags[tag].overwrite(side)
    assert "100 megapixels" in read_error(png)
    assert "100 megapixels" in read_error(tif)


def write_flir(path, celsius, record_count=2, byte_order=">"):
    """Write a black body at zero distance, so that only Planck's law applies."""
    r1, b, r2, offset = 15_000, 1400, 0.0125, -5000
    raw = r1 / (r2 * (np.exp(b / (celsius + 273.15)) - 1)) - offset
    camera = bytearray(832)
    struct.pack_into("<8f", camera, 32, 1, 0, 293, 293, 293, 1, 0, 0.5)
    struct.pack_into("<3f", camera, 88, r1, b, 1)
    struct.pack_into("<if", camera, 776, offset, r2)
    image = struct.pack("<3H26x", 2, *raw.shape[::-1]) + raw.round().astype("<u2").tobytes()
    content = struct.pack(f"{byte_order}4s16x3I32x", b"FFF\0", 100, 64, record_count)
    content += struct.pack(f"{byte_order}H10x2I12x", 32, 128, len(camera))
    content += struct.pack(f"{byte_order}H10x2I12x", 1, 128 + len(camera), len(image))
    segment = b"FLIR\0\1\0\0" + content + camera + image
    Image.new("RGB", (8, 8), "green").save(path)
    jpeg = path.read_bytes()
    path.write_bytes(jpeg[:2] + struct.pack(">2H", 0xFFE1, len(segment) + 2) + segment + jpeg[2:])


@pytest.mark.parametrize("byte_order", "<>")
@given(seed=st.integers(0, 99))
@settings(max_examples=5)
def test_flir_reads_back_in_celsius(tmp_path_factory, byte_order, seed):
    celsius = np.random.default_rng(seed).uniform(-10, 120, (12, 16))
    path = tmp_path_factory.mktemp("flir") / "frame.jpg"
    write_flir(path, celsius, byte_order=byte_order)
    frames = read_recording(path)
    assert frames.unit == "celsius"
    np.testing.assert_allclose(frames.pixels[0], celsius, atol=0.01)


def test_flir_that_claims_too_many_records_is_refused(tmp_path, read_error):
    write_flir(tmp_path / "frame.jpg", np.zeros((4, 4)), record_count=10**9)
    assert "claims" in read_error(tmp_path / "frame.jpg")


def format_matrix(matrix, layout):
    """Return `matrix` as the software of a thermal camera exports it."""
    rows = [[f"{value:.2f}" for value in row] for row in matrix]
    if layout == "labelled":
        return "".join(",".join(["Frame 1" * (n == 0), *row]) + "\n" for n, row in enumerate(rows))
    if layout == "indexed":
        header = ",".join(["", *map(str, range(1, len(rows[0]) + 1))])
        return "\n".join([header, *(",".join([str(n), *row]) for n, row in enumerate(rows, 1))])
    if layout == "decimal comma":
        return "".join(";".join(row).replace(".", ",") + ";\n" for row in rows)
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("layout", ["labelled", "indexed", "decimal comma", "tabs"])
@settings(max_examples=6, derandomize=True)
@given(height=st.integers(24, 40), width=st.integers(24, 48), unit=st.sampled_from("CFK"))
def test_temperature_matrix_in_text_is_a_frame(tmp_path_factory, layout, height, width, unit):
    celsius = (
        20
        + HOT_SPOT[:height, :width] / 4
        + np.random.default_rng(0).normal(0, 0.1, (height, width))
    )
    values = {"C": celsius, "F": celsius * 1.8 + 32, "K": celsius + 273.15}[unit]
    frame_count = 2 if layout == "labelled" else 1
    path = tmp_path_factory.mktemp("matrix") / "frame.csv"
    header = f"File:,C:/motor/IR_0007.jpg\nUnits = Temperature ({unit})\n\n"
    path.write_text(header + "\n".join([format_matrix(values, layout)] * frame_count))
    frames = read_recording(path)
    assert frames.unit == "celsius"
    np.testing.assert_allclose(frames.pixels, [celsius] * frame_count, atol=0.01)


def test_temperature_matrix_in_a_workbook_is_a_frame(tmp_path):
    pd.DataFrame(20.5 + HOT_SPOT).to_excel(tmp_path / "frame.xlsx")
    np.testing.assert_array_equal(read_recording(tmp_path / "frame.xlsx").pixels, [20.5 + HOT_SPOT])


@pytest.mark.parametrize("shape", [(96, 64), (30, 50), (3, 900)])
def test_windows_of_a_signal_are_not_frames(tmp_path, read_error, shape):
    np.savetxt(tmp_path / "windows.csv", np.random.default_rng(0).normal(size=shape), "%.3f", ",")
    assert "ambiguous" in read_error(tmp_path / "windows.csv")


def test_many_channels_with_a_time_column_are_a_signal(tmp_path):
    table = np.column_stack(
        [np.arange(40) / 1000, np.random.default_rng(0).uniform(1, 2, (40, 32))]
    )
    np.savetxt(tmp_path / "run.csv", table, "%.4f", ",")
    assert read_recording(tmp_path / "run.csv").samples.shape == (32, 40)


@pytest.mark.parametrize("count", [2, 7])
def test_imagej_stack_with_one_page_has_all_frames(tmp_path, read_error, count):
    stack = np.random.default_rng(count).integers(0, 60_000, (count, 24, 32), np.uint16)
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, stack, imagej=True, truncate=True)
    np.testing.assert_array_equal(read_recording(path).pixels, stack)
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in read_error(path)
