"""The backup 𝒯, with zᵀ𝒯(P)z ≈ E[s'ᵀPs' | z]: all that policy iteration needs of the data."""
