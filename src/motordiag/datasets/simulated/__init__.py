"""The simulated bench. Each study defines its classes in its own `simulated` module."""
