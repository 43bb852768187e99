"""Launching: training ranks on one or more machines, and connections to Ray."""
