"""What every stage shares: errors, input checks and the quadratic form."""
