"""Hidden examples: checks that the planner writes and builders never see.

They run with the final checks, once every task has landed. One that fails goes to a reviewer, who strikes or upholds
it. Those that are upheld become one task, whose builder is told only their titles.
"""
