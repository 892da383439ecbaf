"""The search pass: one kernel that runs a program of searches over all the segments."""
