"""Policy iteration on a backup, and the search for a first gain."""
