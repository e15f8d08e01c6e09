"""Learn the optimal gain of a noisy plant by experiment, and set it beside the Riccati gain."""

import lstdq
import systems

plant = systems.double_integrator(process_noise=0.1)
result = lstdq.learn(plant, Q=1, R=1, rng=0)
print(systems.compare(plant, result))

systems.compare(plant, result).plot().figure.savefig("convergence.png")
