"""Compare methods over sample sizes, all on the same data, and save study.png."""

import systems

table = systems.study(
    systems.double_integrator(process_noise=0.5),
    methods=["textbook", "lstd", "denoised", "identify"],  # the last: least squares, control.dlqr
    samples=[30, 300, 3000],
    seeds=20,
)
for method, trials in table.groupby("method", sort=False):
    by_size = trials.groupby("samples")
    print(method)
    print("  samples:        ", *(f"{size:8d}" for size in by_size.groups))
    print("  median cost gap:", *(f"{gap:8.1e}" for gap in by_size.cost_gap.median()))
    print("  share refused:  ", *(f"{share:8.2f}" for share in by_size.refused.mean()))

top, _ = systems.plot_study(table)
top.figure.savefig("study.png")
