"""Starting, pausing and stopping a goal, and its limits."""
