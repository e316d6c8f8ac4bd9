"""Agent calls: who takes them, what they cost, and how their agents are doing."""
