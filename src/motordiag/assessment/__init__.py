"""Checks of a motor's condition that need no labelled faults."""
