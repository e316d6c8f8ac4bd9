"""Jobs: the processes of agents and checks, their sandbox, and the masking of their output."""
