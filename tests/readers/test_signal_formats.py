"""Every signal format is written by its own library, and has to read back the same."""

import pickle
import struct
import zipfile

import h5py
import hdf5storage
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
import scipy.io
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from motordiag.readers import ReadOptions, read_recording

SAMPLES = np.random.default_rng(0).uniform(-1, 1, (2, 60))


def make_table(samples, rate):
    columns = {f"a{number} [g]": values for number, values in enumerate(samples)}
    return pd.DataFrame({"time": np.arange(samples.shape[1]) / rate, **columns})


def write_csv(path, samples, rate):
    make_table(samples, rate).to_csv(path, index=False)


def write_excel(path, samples, rate):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"note": ["load"], "value": [3]}).to_excel(book, sheet_name="notes")
        make_table(samples, rate).to_excel(
            book, sheet_name="run", index=False, startrow=2, startcol=1
        )


def write_parquet(path, samples, rate):
    make_table(samples, rate).set_index("time").to_parquet(path)


def write_mat5(path, samples, rate):
    scipy.io.savemat(path, {"run": {"fs": rate, "data": samples.T}, "rpm": 3}, do_compression=True)


def write_mat73(path, samples, rate):
    run = {"Fs": float(rate), "note": "rig 2"} | {f"a{n}": row for n, row in enumerate(samples)}
    hdf5storage.savemat(str(path), {"run": run}, truncate_existing=True, appendmat=False)


def write_npz(path, samples, rate):
    with path.open("wb") as file:
        np.savez_compressed(file, data=samples, sample_rate=rate)


def write_npy(path, samples, rate):
    with path.open("wb") as file:
        np.save(file, np.asfortranarray(make_table(samples, rate)))


def write_hdf5(path, samples, rate):
    with h5py.File(path, "w") as file:
        for number, values in enumerate(samples):
            dataset = file.create_dataset(f"run/a{number}", data=values)
            dataset.attrs.update({"Sampling Rate": rate, "unit": "g"})


def write_comtrade(path, samples, rate, data_format="ASCII", rates=None):
    """Write `samples` as analogue channels, and one status channel. `path` ends in .cff or .dat."""
    count, length = samples.shape
    scale = 1e-4 if data_format == "BINARY" else 1e-7
    rates = [(rate, length)] if rates is None else rates
    lines = ["BENCH,RELAY,1999", f"{count + 1},{count}A,1D"]
    lines += [f"{n + 1},I{n},,,A,{scale},0,0,-32767,32767,1,1,P" for n in range(count)]
    lines += ["1,TRIP,,,0", "50", str(len(rates))]
    lines += [f"{hz},{stop}" for hz, stop in rates or [(0, length)]]
    lines += ["01/02/2024,10:00:00.000000"] * 2 + [data_format, "1", ""]
    counts = np.nan_to_num(samples / scale, nan=99_999).round().astype(int)
    rows = [(n + 1, round(n * 1e6 / rate), *counts[:, n], n % 2) for n in range(length)]
    if data_format == "ASCII":
        data = "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode()
    else:
        code = "h" if data_format == "BINARY" else "i"
        data = b"".join(struct.pack(f"<2I{count}{code}H", *row) for row in rows)
    configuration = "\r\n".join(lines).encode()
    if path.suffix == ".cff":
        separator = f"--- file type: DAT {data_format}: {len(data)} ---\r\n".encode()
        path.write_bytes(b"--- file type: CFG ---\r\n" + configuration + separator + data)
    else:
        path.with_suffix(".cfg").write_bytes(configuration)
        path.write_bytes(data)


def write_wav(path, samples, rate):
    soundfile.write(path, samples.T, rate, subtype="PCM_24")


def write_tdms(path, samples, rate):
    metadata = {"wf_increment": 1 / rate, "unit_string": "g"}
    with nptdms.TdmsWriter(path) as writer:
        for part in np.array_split(samples, 2, axis=1):
            channels = [
                nptdms.ChannelObject("run", f"a{n}", v, metadata) for n, v in enumerate(part)
            ]
            writer.write_segment(channels)


def write_uff(path, samples, rate, kinds=None, binary=0):
    for node, (values, kind) in enumerate(zip(samples, kinds or [1] * len(samples), strict=True)):
        function = pyuff.prepare_58(
            binary=binary, func_type=kind, id1="Response", rsp_node=node, rsp_dir=3, ref_node=0,
            ref_dir=0, abscissa_spacing=1, abscissa_spec_data_type=17, ordinate_spec_data_type=12,
            orddenom_spec_data_type=0, ord_data_type=4, data=values,
            x=np.arange(len(values)) / rate,
        )  # fmt: skip
        pyuff.UFF(str(path)).write_datasets(function, mode="add")


def write_lvm(path, samples, rate, pause=0):
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t,", "X_Columns\tOne"]
    lines.append("***End_of_Header***\t")
    start = 0
    for part in np.array_split(samples, 2, axis=1):
        count, length = part.shape
        metadata = {"Samples": length, "X0": f"{start:.9E}", "Delta_X": f"{1 / rate:.6E}"}
        lines += ["\t", f"Channels\t{count}" + "\t" * count]
        lines += [key + f"\t{value}" * count + "\t" for key, value in metadata.items()]
        names = [f"a{number}" for number in range(count)]
        lines += ["***End_of_Header***\t", "\t".join(["X_Value", *names, "Comment"])]
        rows = np.column_stack([start + np.arange(length) / rate, part.T])
        lines += ["\t".join(f"{value:.7f}" for value in row) for row in rows]
        start += length / rate + pause
    path.write_text("\r\n".join([*lines, "", ""]).replace(".", ","))


WRITERS = {
    "run.csv": write_csv,
    "run.xlsx": write_excel,
    "run.parquet": write_parquet,
    "v5.mat": write_mat5,
    "v73.mat": write_mat73,
    "run.npz": write_npz,
    "run.npy": write_npy,
    "run.h5": write_hdf5,
    "run.cff": write_comtrade,
    "run.wav": write_wav,
    "run.tdms": write_tdms,
    "run.uff": write_uff,
    "run.lvm": write_lvm,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=10)
@given(
    shape=st.tuples(st.integers(1, 4), st.integers(20, 90)),
    rate=st.sampled_from([100, 1000, 12_000, 25_600, 44_100, 65_536]),
    seed=st.integers(0, 99),
)
def test_reads_back_what_was_written(tmp_path_factory, name, shape, rate, seed):
    samples = np.random.default_rng(seed).uniform(-1, 1, shape)
    written = tmp_path_factory.mktemp("signal") / name
    WRITERS[name](written, samples, rate)
    path = written.rename(written.with_name(f"전동기 é {name.upper()}"))
    signal = read_recording(path)
    np.testing.assert_allclose(signal.samples, samples, atol=1e-6)
    assert signal.sample_rate == rate
    assert len(set(signal.names)) == len(signal.units) == len(samples)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("fraction", [0.02, 0.31, 0.62, 0.97])
@pytest.mark.parametrize("name", [name for name in WRITERS if name != "run.csv"])
def test_truncated_files_are_refused(tmp_path, read_error, name, fraction):
    path = tmp_path / name
    WRITERS[name](path, SAMPLES, 1000)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert "truncated" in read_error(path)


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("run.wav", "run.uff")])
def test_nan_is_refused(tmp_path, read_error, name):
    samples = SAMPLES.copy()
    samples[1, 7] = np.nan
    WRITERS[name](tmp_path / name, samples, 1000)
    message = read_error(tmp_path / name)
    assert "NaN" in message or "missing" in message


def test_rate_is_unknown_if_the_file_states_none(tmp_path):
    np.save(tmp_path / "a.npy", SAMPLES)
    scipy.io.savemat(tmp_path / "b.mat", {"x": SAMPLES, "rpm": 1797})
    write_tdms(tmp_path / "c.tdms", SAMPLES, 1)
    assert [read_recording(path).sample_rate for path in tmp_path.iterdir()] == [None] * 3


def test_matlab_time_applies_to_signals_in_other_structs(tmp_path):
    content = {"time": np.arange(60) / 500, "signals": {"values": SAMPLES.T}, "f": [1, 2, 3]}
    scipy.io.savemat(tmp_path / "run.mat", {"log": content})
    signal = read_recording(tmp_path / "run.mat")
    assert (signal.names, signal.sample_rate) == (("values_1", "values_2"), 500)
    assert signal.left_out == ("f",)


def test_matlab_struct_arrays_keep_their_rates(tmp_path):
    channels = np.array([(row, 500) for row in SAMPLES], [("data", object), ("fs", object)])
    scipy.io.savemat(tmp_path / "run.mat", {"channel": channels})
    signal = read_recording(tmp_path / "run.mat")
    assert (signal.names, signal.sample_rate) == (("channel_1.data", "channel_2.data"), 500)


def test_matlab_objects_are_not_taken_for_samples(tmp_path, read_error):
    scipy.io.savemat(tmp_path / "run.mat", {"T": np.uint32([0xDD000000, 2, 1, 1, 1, 1])})
    assert "table2struct" in read_error(tmp_path / "run.mat")


def test_ramp_with_its_own_rate_is_a_channel(tmp_path):
    write_tdms(tmp_path / "run.tdms", np.stack([np.linspace(0, 5, 60), SAMPLES[0]]), 1000)
    assert read_recording(tmp_path / "run.tdms").names == ("a0", "a1")


def test_parquet_takes_timestamps_or_attributes(tmp_path):
    stamps = pd.date_range("2024-03-01", periods=60, freq="500us", tz="UTC")
    pd.DataFrame({"x": SAMPLES[0]}, index=stamps).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"at": stamps.astype(str), "x": SAMPLES[0]}).to_parquet(tmp_path / "b.parquet")
    described = pd.DataFrame({"x": SAMPLES[0]})
    described.attrs["sample_rate"] = 2000
    described.to_parquet(tmp_path / "c.parquet")
    assert {
        (read_recording(path).names, read_recording(path).sample_rate)
        for path in tmp_path.iterdir()
    } == {(("x",), 2000)}


def test_uff_keeps_time_responses_and_names_them_by_point(tmp_path, read_error):
    write_uff(tmp_path / "mixed.uff", SAMPLES[[0, 1, 1]], 100, kinds=[1, 9, 1], binary=1)
    signal = read_recording(tmp_path / "mixed.uff")
    assert signal.names == ("0Z.Response", "2Z.Response")
    np.testing.assert_array_equal(signal.samples, SAMPLES)
    write_uff(tmp_path / "psd.uff", SAMPLES, 100, kinds=[9, 9])
    assert "spectrum" in read_error(tmp_path / "psd.uff")


def test_lvm_segments_with_a_pause_are_refused(tmp_path, read_error):
    write_lvm(tmp_path / "run.lvm", SAMPLES, 1000, pause=1)
    assert "gap in time after segment 1" in read_error(tmp_path / "run.lvm")


def test_lvm_ignores_a_pickle_in_its_directory(tmp_path, monkeypatch):
    write_lvm(tmp_path / "run.lvm", SAMPLES, 1000)
    (tmp_path / "run.lvm.pkl").write_bytes(b"stale")
    monkeypatch.delattr(pickle, "load")
    assert read_recording(tmp_path / "run.lvm").samples.shape == SAMPLES.shape


def test_pickled_and_complex_arrays_are_refused(tmp_path, read_error):
    np.save(tmp_path / "objects.npy", np.array([{"x": 1}]))
    assert "pickled" in read_error(tmp_path / "objects.npy")
    np.save(tmp_path / "fft.npy", np.fft.rfft(SAMPLES))
    assert "spectrum" in read_error(tmp_path / "fft.npy")


@pytest.mark.parametrize("name", ["run.csv", "v5.mat", "run.npy", "run.parquet", "run.tdms"])
def test_too_many_channels_are_refused(tmp_path, read_error, name):
    samples = np.random.default_rng(0).random((1025, 2100 if name[-3:] in ("mat", "npy") else 4))
    WRITERS[name](tmp_path / name, samples, 1000)
    assert "limit is 1,024" in read_error(tmp_path / name)


def test_small_files_that_claim_a_huge_size_are_refused(tmp_path, read_error):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "b.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "x.npy")
    write_mat73(tmp_path / "c.mat", SAMPLES, 1000)
    with h5py.File(tmp_path / "c.mat", "a") as file:
        file["run"].create_dataset("huge", shape=(10**11,), dtype=float, chunks=(1000,))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "d.xlsx")
    scipy.io.savemat(tmp_path / "e.mat", {"x": np.ones((77, 1))})
    shapes = np.array([[77, 1], [10**9, 9]], "<i4")
    content = (tmp_path / "e.mat").read_bytes()
    (tmp_path / "e.mat").write_bytes(content.replace(shapes[0].tobytes(), shapes[1].tobytes()))
    for path in tmp_path.iterdir():
        assert "limit is 4 GiB" in read_error(path)


def test_matlab_links_to_other_files_are_refused(tmp_path, read_error):
    write_mat73(tmp_path / "run.mat", SAMPLES, 1000)
    with h5py.File(tmp_path / "run.mat", "a") as file:
        file["more"] = h5py.ExternalLink("other.mat", "/x")
    assert "elsewhere" in read_error(tmp_path / "run.mat")


@pytest.mark.parametrize("data_format", ["ASCII", "BINARY", "BINARY32"])
@settings(max_examples=5, derandomize=True)
@given(shape=st.tuples(st.integers(1, 4), st.integers(20, 90)), has_rate=st.booleans())
def test_comtrade_reads_back_from_either_file(
    tmp_path_factory, read_error, data_format, shape, has_rate
):
    samples = np.random.default_rng(shape).uniform(-1, 1, shape)
    path = tmp_path_factory.mktemp("comtrade") / "run.dat"
    write_comtrade(path, samples, 4000, data_format, None if has_rate else [])
    for signal in map(read_recording, [path, path.with_suffix(".cfg")]):
        np.testing.assert_allclose(signal.samples, samples, atol=1e-4)
        assert (signal.sample_rate, signal.units[0], signal.left_out) == (4000, "A", ("TRIP",))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "truncated" in read_error(path)


def test_comtrade_with_two_rates_is_refused(tmp_path, read_error):
    write_comtrade(tmp_path / "run.dat", SAMPLES, 4000, rates=[(4000, 30), (1000, 60)])
    assert "changes from 4,000 Hz to 1,000 Hz" in read_error(tmp_path / "run.dat")


def test_dat_beside_an_unrelated_cfg_is_text(tmp_path):
    write_csv(tmp_path / "run.dat", SAMPLES, 1000)
    (tmp_path / "run.cfg").write_text("[logger]\ngain = 2\n")
    np.testing.assert_array_equal(read_recording(tmp_path / "run.dat").samples, SAMPLES)


def test_hdf5_compound_dataset_and_root_attribute(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["table"] = np.rec.fromarrays([*SAMPLES, np.full(60, 1480)], names="x,y,rpm")
        file["alias"] = h5py.SoftLink("/table")
        file.attrs["fs"] = np.bytes_("12.8 kHz")
    signal = read_recording(tmp_path / "run.h5")
    assert (signal.names, signal.sample_rate, signal.rpm) == (("x", "y"), 12_800, 1480)


def test_matlab_struct_arrays_are_named_by_their_name_fields(tmp_path):
    fields = [("Name", object), ("Data", object), ("Unit", object)]
    axes = [("", np.arange(15) / 16_000, ""), ("", np.arange(60) / 64_000, "")]
    values = [
        ("current", SAMPLES[0], "A"),
        ("speed", np.full(15, 900.0), ""),
        ("vibration", SAMPLES[1], ""),
    ]
    scipy.io.savemat(
        tmp_path / "run.mat", {"run": {"X": np.array(axes, fields), "Y": np.array(values, fields)}}
    )
    signal = read_recording(tmp_path / "run.mat")
    assert (signal.names, signal.units) == (("current", "vibration"), ("A", None))
    assert signal.sample_rate == 64_000
    assert "speed" in signal.left_out


@settings(max_examples=10, derandomize=True)
@given(delay_ms=st.sampled_from([0, 2, 100, 3_600_000]), second_length=st.sampled_from([60, 40]))
def test_tdms_groups_are_channels_only_if_simultaneous(
    tmp_path_factory, read_error, delay_ms, second_length
):
    path = tmp_path_factory.mktemp("tdms") / "run.tdms"
    with nptdms.TdmsWriter(path) as writer:
        for group, values, delay in [
            ("A", SAMPLES[0], 0),
            ("B", SAMPLES[1, :second_length], delay_ms),
        ]:
            start = np.datetime64("2024-01-01T00:00:00") + np.timedelta64(delay, "ms")
            properties = {"wf_increment": 0.001, "wf_start_time": start}
            writer.write_segment([nptdms.ChannelObject(group, "x", values, properties)])
    if delay_ms < 30:
        assert len(read_recording(path).names) == 1 + (second_length == 60)
        return
    assert "`channels` option" in read_error(path)
    signal = read_recording(path, ReadOptions(channels=("B.x",)))
    assert (signal.names, signal.left_out) == (("B.x",), ("A.x",))
    np.testing.assert_array_equal(signal.samples[0], SAMPLES[1, :second_length])


@pytest.mark.parametrize("size", [0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_wav_with_a_placeholder_size_is_read_to_its_end(tmp_path, size):
    write_wav(tmp_path / "run.wav", SAMPLES, 1000)
    content = bytearray((tmp_path / "run.wav").read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, size)
    (tmp_path / "run.wav").write_bytes(content)
    np.testing.assert_allclose(read_recording(tmp_path / "run.wav").samples, SAMPLES, atol=1e-6)


def test_complete_rf64_is_read(tmp_path):
    soundfile.write(tmp_path / "run.wav", SAMPLES.T, 1000, "DOUBLE", format="RF64")
    np.testing.assert_array_equal(read_recording(tmp_path / "run.wav").samples, SAMPLES)
