"""The landing queue, in which candidates are stacked on each other."""
