"""Control a double integrator from its position alone, on clean data and then on noisy data."""

import control
import numpy as np

import lstdq
import systems

plant = systems.double_integrator(outputs=[1, 0], state_names=["position"])
result = lstdq.fit_output_feedback(lstdq.collect(plant, 100, rng=0), Q=1, R=1)
print("K acts on:", ", ".join(result.state_names))

# The window of past samples adds poles at zero, so compare the two slowest.
loop = control.feedback(plant.system, result.controller())
_, _, poles = control.dlqr(plant.A, plant.B, plant.C.T @ plant.C, 1)
print("closed-loop poles on clean data")
print("  learned:", np.sort(sorted(loop.poles(), key=abs)[-2:]).round(6))
print("  control.dlqr:", np.sort(poles).round(6))

# Under noise a longer window stands in for the Kalman filter.
noisy = plant.with_noise(process_noise=0.1, sensor_noise=0.3)
result = lstdq.fit_output_feedback(lstdq.collect(noisy, 5000, rng=0, episode_length=200), Q=1, R=1)
print(f"cost per step under noise, with a window of {len(result.state_names)} signals")
print(f"  learned controller: {systems.loop_cost(noisy, result.controller()):.4f}")
print(f"  LQG optimum: {systems.lqg_cost(noisy):.4f}")
