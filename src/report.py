"""The studies' reports → one page."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.reporting.html import write_page

if __name__ == "__main__":
    output_path, *report_directories = map(Path, sys.argv[1:])
    with exit_on_user_error():
        write_page(report_directories, output_path)
