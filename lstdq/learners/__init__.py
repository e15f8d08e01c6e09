"""The public learners. Each states a problem, and `design` solves it."""
