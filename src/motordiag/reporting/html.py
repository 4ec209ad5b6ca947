"""The self-contained HTML page of the studies' reports."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from motordiag.reporting.report import Report, read_report

_REQUIRED_FILES = ("metrics.json", "scores.csv", "recordings.csv")
_COMMON_FIGURES = ("inputs", "confusion", "classes", "curves")
_OPTIONAL_PATTERNS = ("*.png", "predictions.csv", "unlabelled.csv")


def create_environment() -> Environment:
    """Return the environment of the package's templates, which escapes every value."""
    return Environment(
        loader=PackageLoader("motordiag.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_page(directories: Sequence[Path], output_path: Path) -> None:
    """Write one page for the reports in `directories`, with their figures embedded."""
    environment = create_environment()
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    page = environment.get_template("page.html").render(
        reports=list(map(_read_directory, directories)), common_figures=_COMMON_FIGURES
    )
    output_path.write_bytes(page.encode())


def _read_directory(directory: Path) -> Report:
    optional = sorted(path.name for glob in _OPTIONAL_PATTERNS for path in directory.glob(glob))
    figures = [f"{name}.png" for name in _COMMON_FIGURES]
    return read_report(directory, [*_REQUIRED_FILES, *figures, *optional])
