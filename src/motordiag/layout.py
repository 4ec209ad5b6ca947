"""The common form of recordings, for training and for diagnosis alike."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Sensor = Literal["vibration", "current", "flux"]
Kind = Literal["signal", "frames", "features"]


class FrozenModel(BaseModel):
    """An immutable record that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Channel(FrozenModel):
    """One channel of a signal, or one column of a feature table."""

    name: str
    sensor: Sensor | None = None
    unit: str | None = None


class _BaseLayout(FrozenModel):
    # Format 1 stores the keys of all three layouts, with null for those of another kind.
    model_config = ConfigDict(extra="ignore")


class SignalLayout(_BaseLayout):
    """A recording is a float32 array (channels, samples) at `sample_rate` Hz."""

    kind: Literal["signal"] = "signal"
    channels: tuple[Channel, ...]
    sample_rate: float


class FrameLayout(_BaseLayout):
    """A recording is a uint8 array (frames, height, width).

    Levels 0 to 255 cover `span`, in `unit`. `palette` holds the RGB colours, coldest first, from
    which false-colour frames were converted.
    """

    kind: Literal["frames"] = "frames"
    height: int
    width: int
    unit: str | None = None
    span: tuple[float, float] | None = None
    palette: tuple[tuple[int, int, int], ...] | None = None


class TableLayout(_BaseLayout):
    """A recording is a float32 array (rows, channels) of features that others extracted."""

    kind: Literal["features"] = "features"
    channels: tuple[Channel, ...]


type Layout = Annotated[SignalLayout | FrameLayout | TableLayout, Field(discriminator="kind")]


class Facts(FrozenModel):
    """The operating point and the bearing of a machine during one recording."""

    rpm: float | None = None
    supply_hz: float | None = None
    # Bearing fault frequencies, in multiples of shaft speed. bsf is twice the ball spin.
    bpfo: float | None = None
    bpfi: float | None = None
    bsf: float | None = None
    ftf: float | None = None


def require_layout[L: Layout](layout: Layout, expected_type: type[L]) -> L:
    """Return `layout` narrowed to `expected_type`. Another type is a ValueError."""
    if not isinstance(layout, expected_type):
        raise ValueError(f"expected a {expected_type.__name__}, but the kind is {layout.kind!r}")
    return layout
