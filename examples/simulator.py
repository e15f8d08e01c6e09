"""Balance a nonlinear python-control pendulum, by experiments near the upright position."""

import control
import numpy as np

import lstdq


def swing(t, state, torque, params):
    angle, rate = state  # the angle is zero when the pendulum hangs
    return [rate, -9.81 * np.sin(angle) - 0.1 * rate + torque[0]]


pendulum = control.nlsys(swing, states=["angle", "rate"], inputs=["torque"])
upright, dt = ([np.pi, 0], [0]), 0.05
limits = ([np.pi - 0.2, -2], [np.pi + 0.2, 2])  # beyond them, the experiment starts again
result = lstdq.learn(
    pendulum, Q=1, R=1, rng=0, steps=500, dt=dt, operating_point=upright, state_limits=limits
)

linearised = pendulum.linearize(*upright).sample(dt)
print("gain")
print("  learned:", result.K.round(3))
print("  control.dlqr on the linearisation:", control.dlqr(linearised, np.eye(2), 1)[0].round(3))

state = np.array([np.pi - 0.5, 0])
for _ in range(100):
    state = control.input_output_response(pendulum, [0, dt], result.policy(state)[0], state).states
    state = state[:, -1]
print(f"distance from upright, 5 s after a release at 0.5 rad: {abs(state[0] - np.pi):.1e}")
