"""Three other shapes of each kind, not tuned on. Each has the floor of the nearest headline."""

from experiments.benchmark import jobs

JOBS = [
    (jobs.lvq_sweep, ("wine", 12, 32, 16, 30_000), 14, 30),
    (jobs.lvq_sweep, ("shuttle", 35, 16, 16, 50_000), 14, 30),
    (jobs.lvq_sweep, ("breast_cancer", 8, 16, 16, 50_000), 14, 30),
    (jobs.lvq_sweep, ("satimage", 120, 16, 8, 40_000), 7, 12),
    (jobs.lvq_sweep, ("shuttle", 420, 8, 8, 100_000), 7, 12),
    (jobs.lvq_sweep, ("fashion", 30, 8, 8, 50_000), 12, 25),
    (jobs.lvq_run, ("satimage", 200, 1_000_000), 6, 10),
    (jobs.lvq_run, ("digits", 150, 1_000_000), 6, 10),
    (jobs.lvq_run, ("fashion", 250, 300_000), 70, 110),
    (jobs.online_map, ("shuttle", 25, 500_000), 5, 9),
    (jobs.online_map, ("satimage", 15, 300_000), 5, 9),
    (jobs.online_map, ("flower patches", 24, 150_000), 5.5, 12),
    (jobs.oja_sweep, ("iris", 1000, 300_000), 1, 4),
    (jobs.oja_sweep, ("wine", 128, 1_000_000), 1, 4),
    (jobs.oja_sweep, ("letter", 400, 400_000), 1, 4),
    (jobs.oja_sweep, ("flower patches", 400, 200_000), 2, 4),
    (jobs.oja_sweep, ("wide blobs", 128, 200_000), 2, 4),
    (jobs.oja_sweep, ("fashion", 96, 100_000), 2, 4),
    (jobs.prediction, (2, 700), 0.8, 2),
    (jobs.prediction, (5, 4000, 300_000), 0.8, 2),
    (jobs.prediction, (11, 90), 1.1, 2),
    (jobs.prediction, (27, 600, 300_000), 1.1, 2),
    (jobs.prediction, (100, 20, 500_000), 0.9, 2),
    (jobs.prediction, (300, 150, 200_000), 0.9, 2),
    (jobs.batch_map, ("satimage", 12, 50), 1.2, 2),
    (jobs.batch_map, ("pixels", 40, 10), 1.2, 2),
    (jobs.batch_map, ("wide blobs", 25, 10), 1.2, 2),
    (jobs.default_map, ("flower patches",), 3, 10),
    (jobs.default_map, ("blobs",), 3, 10),
    (jobs.default_map, ("wide blobs",), 3, 10),
    (jobs.default_codebook, ("flower pixels", 64), 1.2, 2.5),
    (jobs.default_codebook, ("flower patches", 400), 1.2, 2.5),
    (jobs.default_codebook, ("blobs", 100), 1.2, 2.5),
]


def rows():
    for kind, arguments, floor, goal in JOBS:
        yield kind(*arguments).measured(floor, goal)
