"""Recorded data: transitions, and the sums that stand in for them."""
