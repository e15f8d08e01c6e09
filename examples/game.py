"""Learn an H∞ controller for an F-16 in gusts, as a zero-sum game against the gust."""

import numpy as np
from scipy.linalg import solve_discrete_are

import lstdq
import systems

plant = systems.f16(disturbance=True)  # the last action is the gust
data = lstdq.collect(plant, 100, rng=0)
result = lstdq.fit_game(data, Q=1, R=1, disturbances=1, attenuation=1)

A, B, R = plant.A, plant.B, np.diag([1, -1])  # the gust's weight is −attenuation²
P = solve_discrete_are(A, B, np.eye(3), R)
K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
print("control gain")
print("  learned:", result.K.round(6))
print("  game Riccati equation:", K[:1].round(6))
print("worst-case gust gain")
print("  learned:", result.K_disturbance.round(6))
print("  game Riccati equation:", K[1:].round(6))

try:
    lstdq.fit_game(data, Q=1, R=1, disturbances=1, attenuation=0.1)
except lstdq.AttenuationError as error:
    print(f"an attenuation of 0.1 is refused\n  smallest that can be reached: {error.smallest}")
