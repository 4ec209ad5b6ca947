"""Simulated data sets, public data sets and users' directories, each as a list of recordings."""
