"""From one data set: reject a constant load, reach a setpoint, and follow a sinusoid."""

import control
import numpy as np
from scipy.linalg import block_diag

import lstdq
import systems

plant = systems.double_integrator()
data = lstdq.collect(plant, 50, rng=0)
A, B, C = plant.A, plant.B, np.array([[1.0, 0.0]])  # C picks the position

result = lstdq.fit(data, Q=1, R=1, integral_action=C)
loop = control.feedback(plant.system, result.controller())
print("integral action")
print("  learned K:", result.K.round(6))
print("  control.dlqr:", control.dlqr(A, B, np.eye(3), 1, integral_action=C)[0].round(6))
print(f"  steady position under a unit load: {abs(C @ loop.dcgain()).item():.6f}")

# a = −Ks + K_f r settles at Cs = r.
result = lstdq.fit(data, Q=1, R=1)
K = control.dlqr(A, B, np.eye(2), 1)[0]
print("feedforward")
print("  learned K_f:", result.feedforward(C).round(6))
print("  from the model:", np.linalg.inv(C @ np.linalg.solve(np.eye(2) - A + B @ K, B)).round(6))

# A rotation generates the sinusoid. The data hold no reference.
turn, gamma = 0.2, 0.95
rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
result = lstdq.fit_tracking(data, Q=100, R=1, outputs=C, generator=rotation, gamma=gamma)
error = np.array([[1, 0, -1, 0]])  # position − r[0], from [s; r]
A_joint, B_joint = block_diag(A, rotation), np.vstack((B, np.zeros((2, 1))))
K = control.dlqr(gamma**0.5 * A_joint, gamma**0.5 * B_joint, 100 * error.T @ error, 1)[0]
print("sinusoid")
print("  learned K:", result.K.round(6))
print("  augmented Riccati:", K.round(6))

s, r, errors = plant.reset(seed=0)[0], np.array([0.0, 1.0]), []
for _ in range(100):
    s, r = plant.step(result.policy(np.append(s, r)))[0], rotation @ r
    errors.append(s[0] - r[0])
print(f"  largest error after 50 steps, at amplitude 1: {np.abs(errors[50:]).max():.6f}")
