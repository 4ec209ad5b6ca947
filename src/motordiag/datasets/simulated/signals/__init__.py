"""A model of the current, stray flux and vibration of an induction motor."""
