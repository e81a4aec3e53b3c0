"""Assembles a plan's queues and nodes into one run."""
