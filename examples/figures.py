"""Draw the README's picture, and save it as overview.png."""

import matplotlib.pyplot as plt

import lstdq
import systems

figure, (left, middle, right) = plt.subplots(
    1, 3, figsize=(11, 3.4), width_ratios=(1.15, 1, 1.15), layout="constrained"
)

# Policy iteration from a poor gain runs down to the error that the data leave.
plant, poor, sizes = systems.double_integrator(process_noise=0.1), [0.02, 0.1], (100_000, 1000)
for samples in sizes:
    data = lstdq.collect(plant, samples, K=poor, rng=0)
    comparison = systems.compare(plant, lstdq.fit(data, Q=1, R=1, K0=poor))
    comparison.plot(ax=left)
    print(f"gain error from {samples} samples: {comparison.gain_error:.1e}")
left.legend([f"{samples:,} noisy samples" for samples in sizes], fontsize="small", reverse=True)

# The gain from the smaller data set, on the true plant.
systems.plots.poles(comparison, ax=middle)
systems.plots.response(comparison, start=[1, 0], ax=right)
figure.savefig("overview.png", dpi=110)
