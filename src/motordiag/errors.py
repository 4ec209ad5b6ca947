"""The exceptions that users are meant to see."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

UNAVAILABLE_STATUS = 69  # EX_UNAVAILABLE of sysexits.h


class MotordiagError(Exception):
    """Bad input. The message names the file or key, the cause and the remedy."""


class MethodError(MotordiagError):
    """A method's code breaks its contract, whatever the recording."""


class DataUnavailableError(MotordiagError):
    """A data set is missing or cannot be downloaded, as opposed to being invalid."""


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Prefix each MotordiagError with `subject`: a file or recording that the raiser lacks."""
    try:
        yield
    except MotordiagError as error:
        raise type(error)(f"{subject}: {error}") from None


@contextmanager
def exit_on_user_error(*, unavailable_status: int = UNAVAILABLE_STATUS) -> Iterator[None]:
    """Exit with a message instead of a traceback on errors that a user can cause.

    The status is 1, or `unavailable_status` for a DataUnavailableError, which CI may skip.
    """
    try:
        yield
    except (MotordiagError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(unavailable_status if isinstance(error, DataUnavailableError) else 1)
