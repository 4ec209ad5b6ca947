import pytest

from motordiag.errors import MotordiagError
from motordiag.readers import ReadOptions, read_recording


@pytest.fixture(scope="session")
def read_error():
    """Return a function that reads a file and returns its error, one line that names the file."""

    def read_error(path, **options):
        with pytest.raises(MotordiagError) as error:
            read_recording(path, ReadOptions(**options))
        name, _, message = str(error.value).partition(": ")
        assert name == str(path)
        assert "\n" not in message
        return message

    return read_error


@pytest.fixture(scope="session")
def write_table(tmp_path_factory):
    """Return a function that writes (heading, values) pairs to a CSV file and returns its path."""
    path = tmp_path_factory.mktemp("table") / "run.csv"

    def write_table(columns, *, preamble="", with_header=True):
        headings, arrays = zip(*columns, strict=True)
        rows = [headings] * with_header + list(zip(*arrays, strict=True))
        path.write_text(preamble + "".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
        return path

    return write_table
