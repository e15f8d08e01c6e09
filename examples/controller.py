"""Close the loop in python-control with a learned controller, which filters noisy sensors."""

import control
import numpy as np

import lstdq
import systems

plant = systems.double_integrator(process_noise=0.1)
result = lstdq.learn(plant, Q=1, R=1, rng=0)
loop = control.feedback(plant.system, result.controller())
K, _, poles = control.dlqr(plant.system, np.eye(2), 1)
print("closed-loop poles")
print("  learned:", np.sort(loop.poles()).round(4))
print("  control.dlqr:", np.sort(poles).round(4))

# The fit finds the sensor noise in the data, and controller() then holds a filter.
noisy = plant.with_noise(sensor_noise=0.4)
result = lstdq.fit(lstdq.collect(noisy, 20_000, K=result.K, rng=0), Q=1, R=1)
print("sensor noise")
print("  found:", result.diagnostics.sensor_noise.round(3))
print("  true:", noisy.sensor_noise)
print("cost per step under that noise")
print(f"  learned controller: {systems.loop_cost(noisy, result.controller()):.3f}")
print(f"  LQG optimum: {systems.lqg_cost(noisy):.3f}")
print(f"  LQR gain without a filter: {systems.loop_cost(noisy, K):.3f}")
