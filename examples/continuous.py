"""Learn the continuous-time LQR gain of a diesel engine from 2 s of signals at 10 kHz."""

import control
import numpy as np

import lstdq
import systems

plant = systems.diesel_engine()
t = np.linspace(0, 2, 20_001)
frequencies = np.random.default_rng(0).uniform(1, 500, (2, 20, 1))  # 20 for each input, in rad/s
run = control.forced_response(plant.system, t, np.sin(frequencies * t).sum(axis=1))

result = lstdq.fit_continuous(t, run.states.T, run.inputs.T, plant.Q, plant.R)
K = control.lqr(plant.system, plant.Q, plant.R)[0]
for learned, optimal, name in zip(result.K, K, plant.action_names, strict=True):
    print(f"gain of {name}")
    print("  learned:", learned.round(4))
    print("  control.lqr:", optimal.round(4))
print(f"relative error: {np.linalg.norm(result.K - K) / np.linalg.norm(K):.1e}")
