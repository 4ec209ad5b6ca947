"""Diagnosis of induction-motor faults from heat, flux, current and vibration.

>>> import motordiag
>>> model = motordiag.load("model.onnx")  # doctest: +SKIP
>>> model.diagnose("run.csv", rpm=1480).label  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from motordiag.errors import MotordiagError
from motordiag.verdict import Verdict

__all__ = ["Model", "MotordiagError", "Verdict", "assess", "load"]

if TYPE_CHECKING:
    from motordiag.assessment.fleet import assess
    from motordiag.diagnosis.model import Model, load
else:

    def __getattr__(name: str) -> object:
        """Import the other names on first use, so that `--help` and the stages start faster."""
        if name not in __all__:
            raise AttributeError(f"module 'motordiag' has no attribute {name!r}")
        if name == "assess":
            from motordiag.assessment.fleet import assess

            return assess
        from motordiag.diagnosis import model

        return getattr(model, name)
