"""Probes: checks that show that the thing really runs, and leave artifacts. Each is an ordinary command.

A kind of probe is a module with `Options` and `examine(probe, options)`, which records what it sees on a `Probe`.
"""
