"""Judging a change against its parent: at the gate for each candidate, and in the audit for the whole goal."""
