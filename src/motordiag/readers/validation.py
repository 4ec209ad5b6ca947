"""Errors and notes that are collected, so that a user sees all of them at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from motordiag.errors import MotordiagError

MAX_LISTED_FILES = 3  # in front of a message


@dataclass
class ValidationReport:
    """Messages, each with the files that it concerns. Errors block a run; notes do not."""

    _errors: dict[str, dict[str, None]] = field(default_factory=dict)
    _notes: dict[str, dict[str, None]] = field(default_factory=dict)

    def add_error(self, message: str, *files: str) -> None:
        """Record an error of `files`. Equal messages are merged."""
        self._errors.setdefault(message, {}).update(dict.fromkeys(files))

    def add_note(self, message: str, *files: str) -> None:
        """Record a note on `files`. Equal messages are merged."""
        self._notes.setdefault(message, {}).update(dict.fromkeys(files))

    def extend(self, other: ValidationReport, *, errors_as_notes: bool = False) -> None:
        """Record the errors and notes of `other`."""
        for message, files in other._notes.items():
            self.add_note(message, *files)
        for message, files in other._errors.items():
            (self.add_note if errors_as_notes else self.add_error)(message, *files)

    @contextmanager
    def collect_errors(self, *files: str) -> Iterator[None]:
        """Record a `MotordiagError` that the block raises as an error of `files`, and continue."""
        try:
            yield
        except MotordiagError as error:
            self.add_error(str(error), *files)

    @property
    def errors(self) -> list[str]:
        """One text per error, which names all its files."""
        return [
            _format_message(message, [*files])
            + (f"\n  The others: {', '.join([*files][1:])}" * (len(files) > MAX_LISTED_FILES))
            for message, files in self._errors.items()
        ]

    @property
    def notes(self) -> list[str]:
        """One line per note."""
        return [_format_message(message, [*files]) for message, files in self._notes.items()]

    def raise_errors(self, source: str) -> None:
        """Raise one `MotordiagError` that lists all errors of `source`, if there are any."""
        if errors := self.errors:
            count = f"{len(errors)} problem{'s' * (len(errors) > 1)}"
            raise MotordiagError("\n- ".join([f"{source} has {count}:", *errors]))


def _format_message(message: str, files: list[str]) -> str:
    if len(files) > MAX_LISTED_FILES:
        return f"{files[0]} and {len(files) - 1:,} more: {message}"
    return f"{', '.join(files)}: {message}" if files else message
