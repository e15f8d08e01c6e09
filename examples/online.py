"""Learn inside the control loop, and recover when the actuator suddenly loses 70% of its effect."""

import numpy as np

import lstdq
import systems

healthy = systems.double_integrator(process_noise=0.1)
damaged = systems.LinearPlant(healthy.A, 0.3 * healthy.B, process_noise=0.1)

learner = lstdq.OnlineLearner(2, 1, Q=1, R=1, forgetting=0.999, every=50)
rng, s = np.random.default_rng(0), np.zeros(2)
for name, plant in {"healthy": healthy, "damaged": damaged}.items():
    s, _ = plant.reset(seed=int(rng.integers(2**32)), options={"state": s})
    gaps = {0: systems.compare(plant, learner.K).cost_gap}
    for step in range(1, 1001):
        a = learner.policy(s) + rng.normal(size=1)
        s_next, *_ = plant.step(a)
        learner.update(s, a, s_next)
        s = s_next
        if step in (100, 1000):
            gaps[step] = systems.compare(plant, learner.K).cost_gap
    print(f"{name} plant")
    print("  learned K:", learner.K.round(3))
    print("  control.dlqr:", systems.optimal(plant).K.round(3))
    for step, gap in gaps.items():
        print(f"  cost gap at step {step}: {gap:.2g}")
