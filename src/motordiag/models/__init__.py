"""Classifiers, their training and their export."""
