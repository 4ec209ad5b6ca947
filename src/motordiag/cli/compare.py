"""`motordiag compare`: how parameters, code and scores differ from a git revision."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def compare(
    before: Annotated[
        str, Argument(metavar="REV", help="A branch, tag or commit, or a DVC experiment's name.")
    ],
    after: Annotated[
        str | None, Argument(metavar="[OTHER]", help="Another, in place of the working tree.")
    ] = None,
    matrices: Annotated[bool, Option("--matrices", help="Add the confusion matrices.")] = False,
) -> None:
    """Print Markdown on how parameters, code and scores differ from a git revision."""
    from motordiag.reporting.compare import format_comparison
    from motordiag.reporting.snapshot import find_root, open_revision, open_working_tree

    root = find_root(Path.cwd())
    old = open_revision(root, before)
    new = open_revision(root, after) if after else open_working_tree(root)
    echo(format_comparison(old, new, matrices=matrices).encode())  # UTF-8 also in a Windows pipe
