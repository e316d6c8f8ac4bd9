"""One file for each kind of step that policy calls for. A step does its work, and records how it ended."""
