"""Columns that are no sensor, and missing samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motordiag.readers import ReadOptions, read_recording

RNG = np.random.default_rng(0)
SAMPLES = RNG.normal(size=(2, 400)).round(4)
SENSORS = [("x", SAMPLES[0]), ("y", SAMPLES[1])]
RPM = (1480 + RNG.normal(size=400)).round()
LEVEL = (41 + RNG.normal(size=400) / 10).round(1)
AUXILIARY_COLUMNS = {
    "rpm": RPM,
    "Temp_DE": LEVEL,
    "Winding [°C]": LEVEL,
    "MotorSpeed": RPM,
    "status": np.full(400, 3),
    "relay": np.arange(400) // 150 % 2,
    "tacho [V]": 5 * (np.arange(400) % 40 < 3),
    "remark": ["ok"] * 400,
}


@settings(max_examples=40, derandomize=True)
@given(columns=st.permutations([*AUXILIARY_COLUMNS.items(), *SENSORS]), count=st.integers(0, 8))
def test_auxiliary_columns_are_left_out_and_listed(write_table, columns, count):
    omitted = [name for name, _ in columns if name in AUXILIARY_COLUMNS][:count]
    columns = [(name, values) for name, values in columns if name not in omitted]
    names = [name.partition(" [")[0] for name, _ in columns]
    signal = read_recording(write_table([("time [s]", np.arange(400) / 1000), *columns]))
    assert signal.names == tuple(name for name in names if name in ("x", "y"))
    assert signal.left_out == tuple(name for name in names if name not in ("x", "y"))
    assert signal.rpm == (1480 if "rpm" in names else None)


@pytest.mark.parametrize(
    ("heading", "scale"),
    [
        ("RPM", 1),
        ("n [1/min]", 1),
        ("Drehzahl", 1),
        ("motor_rpm", -1),
        ("Speed [Hz]", 1 / 60),
        ("speed (rad/s)", np.pi / 30),
    ],
)
def test_speed_column_supplies_the_rpm(write_table, heading, scale):
    signal = read_recording(write_table([*SENSORS, (heading, RPM * scale)]))
    assert signal.names == ("x", "y")
    assert signal.rpm == pytest.approx(1480)


@pytest.mark.parametrize(
    ("heading", "offset"),
    [
        ("vib_1800rpm", 0),
        ("vib_1800rpm", 2048),
        ("temp", 0),
        ("Speed [mm/s]", 5),
        ("T", 0),
        ("Id", 3),
        ("DE_time", 0),
        ("B [mT]", 50),
    ],
)
def test_sensor_with_a_misleading_name_is_kept(write_table, heading, offset):
    signal = read_recording(write_table([SENSORS[0], (heading, SAMPLES[1] + offset)]))
    assert (len(signal.names), signal.left_out, signal.rpm) == (2, (), None)


def test_named_column_is_kept(write_table, read_error):
    path = write_table([("rpm", RPM), ("temperature", LEVEL)])
    assert "`channels` option" in read_error(path)
    signal = read_recording(path, ReadOptions(channels=("Temperature",)))
    assert (signal.names, signal.left_out, signal.rpm) == (("temperature",), ("rpm",), 1480)


def test_constant_sensor_is_kept_for_the_quality_check(write_table):
    signal = read_recording(write_table([(name, np.zeros(400)) for name in "abc"] + SENSORS))
    assert signal.names == ("a", "b", "c", "x", "y")


@settings(max_examples=60, derandomize=True)
@given(
    rate=st.sampled_from([100, 1000, 12_800, 25_600]),
    start=st.sampled_from([0, 34_799.99, 35_999.995, 50_727.12, 86_399.99]),
    fraction_digits=st.sampled_from([None, 6, 9]),
    with_date=st.booleans(),
    with_header=st.booleans(),
)
def test_split_clock_gives_the_rate(
    write_table, rate, start, fraction_digits, with_date, with_header
):
    microseconds = np.round((start + np.arange(400) / rate) * 1e6).astype(int) % (86_400 * 10**6)
    seconds, fraction = np.divmod(microseconds, 10**6)
    clock = [("year", [2024] * 400), ("month", [3] * 400), ("day", [9] * 400)] * with_date
    clock += [("hour", seconds // 3600), ("minute", seconds // 60 % 60)]
    if fraction_digits:
        clock += [("second", seconds % 60), ("fraction", fraction * 10 ** (fraction_digits - 6))]
    else:
        clock += [("second", (seconds % 60 + fraction / 1e6).round(6))]
    signal = read_recording(write_table(clock + SENSORS, with_header=with_header))
    np.testing.assert_array_equal(signal.samples, SAMPLES)
    assert (signal.sample_rate, len(signal.left_out)) == (rate, len(clock))


def test_each_channel_takes_the_rate_of_its_own_time_column(write_table):
    times = [
        (f"Time {name} [s]", np.arange(400) / rate) for name, rate in [("x", 1000), ("y", 500)]
    ]
    path = write_table([times[0], SENSORS[0], times[1], SENSORS[1]])
    signal = read_recording(path)
    assert (signal.names, signal.sample_rate, signal.left_out) == (("x",), 1000, ("Time y", "y"))
    assert read_recording(path, ReadOptions(channels=("y",))).sample_rate == 500


def test_packet_counter_may_wrap_around(write_table, read_error):
    assert read_recording(write_table([("counter", np.arange(400) % 256), *SENSORS])).names == (
        "x",
        "y",
    )
    assert "gap" in read_error(
        write_table([("counter", np.delete(np.arange(401), 300) % 256), *SENSORS])
    )


@settings(max_examples=30, derandomize=True)
@given(
    halves=st.sets(st.integers(1, 198), min_size=1, max_size=8),
    marker=st.sampled_from(["", "NaN", "#N/A"]),
)
def test_isolated_missing_samples_are_interpolated_up_to_the_limit(
    write_table, read_error, halves, marker
):
    indices = 2 * np.array(sorted(halves))
    cells = SAMPLES[1].astype(object)
    cells[indices] = marker
    path = write_table([SENSORS[0], ("y", cells)])
    if len(indices) > 4:
        assert "`max_missing_fraction` = 0.01" in read_error(path, max_missing_fraction=0.01)
        return
    signal = read_recording(path, ReadOptions(max_missing_fraction=0.01))
    expected = SAMPLES.copy()
    expected[1, indices] = (SAMPLES[1, indices - 1] + SAMPLES[1, indices + 1]) / 2
    np.testing.assert_allclose(signal.samples, expected, atol=1e-12)
    assert signal.interpolated_count == len(indices)


def test_consecutive_missing_samples_are_refused(write_table, read_error):
    path = write_table([SENSORS[0], ("y", np.where(np.arange(400) // 2 == 50, np.nan, SAMPLES[1]))])
    assert "consecutive missing or NaN values from sample 101" in read_error(
        path, max_missing_fraction=0.5
    )


def test_elapsed_time_after_a_coarse_timestamp_is_not_its_fraction(write_table):
    timestamps = [f"2024-03-01 10:00:{index // 100:02}" for index in range(400)]
    signal = read_recording(
        write_table([("at", timestamps), ("elapsed_ms", range(0, 4000, 10)), *SENSORS])
    )
    assert (signal.names, signal.sample_rate, signal.left_out) == (("x", "y"), 100, ("at",))
