"""Running a plant to get transitions."""
