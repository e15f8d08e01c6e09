"""What a learner returns, and the ways to read, draw and save it."""
