"""Small helpers for files, locks and waiting, which every layer that does input or output uses."""
