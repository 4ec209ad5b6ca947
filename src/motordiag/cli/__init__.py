"""The `motordiag` command. Each module imports its heavy libraries only when it runs."""

import sys

import typer

from motordiag.cli.assess import assess
from motordiag.cli.check import check
from motordiag.cli.compare import compare
from motordiag.cli.diagnose import diagnose
from motordiag.cli.experiment import experiment
from motordiag.cli.init import init
from motordiag.cli.inspect import inspect
from motordiag.errors import exit_on_user_error

app = typer.Typer(
    help="Diagnose induction-motor faults from heat, flux, current and vibration.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inspect)
app.command()(check)
app.command()(diagnose)
app.command()(assess)
app.command()(experiment)
app.command()(compare)
app.command()(init)


def main() -> None:
    # A pipe on Windows cannot encode every character of a label.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with exit_on_user_error(unavailable_status=1):
        app()
