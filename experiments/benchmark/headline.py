"""The shapes for which jaxcomp has floors and goals, each as a ratio to its rival on one core."""

from experiments.benchmark import jobs

#: A kind of job, its arguments, the floor and the goal.
JOBS = [
    (jobs.lvq_sweep, ("iris", 9, 32, 32, 50_000), 14, 30),
    (jobs.lvq_sweep, ("letter", 260, 16, 8, 100_000), 7, 12),
    (jobs.lvq_sweep, ("digits", 50, 16, 8, 50_000), 12, 25),
    (jobs.lvq_run, ("letter", 260, 1_000_000), 6, 10),
    (jobs.lvq_run, ("fashion", 500, 300_000), 70, 110),
    (jobs.online_map, ("letter", 20, 500_000), 5, 9),
    (jobs.online_map, ("digits", 20, 200_000), 5.5, 12),
    (jobs.online_map, ("fashion", 20, 150_000), 15, 22),
    (jobs.oja_sweep, ("diabetes", 256, 1_000_000), 1, 4),
    (jobs.oja_sweep, ("digits", 256, 400_000), 2, 4),
    (jobs.oja_sweep, ("fashion", 256, 100_000), 2, 4),
    (jobs.prediction, (3, 2500), 0.8, 2),
    (jobs.prediction, (16, 260), 1.1, 2),
    (jobs.prediction, (64, 50), 0.9, 2),
    (jobs.prediction, (784, 400, 100_000), 0.9, 2),
    (jobs.batch_map, ("digits", 20, 100), 1.2, 2),
    (jobs.batch_map, ("letter", 30, 20), 1.2, 2),
    (jobs.default_map, ("fashion",), 3, 10),
    (jobs.default_codebook, ("patches", 256), 1.2, 2.5),
    (jobs.default_codebook, ("pixels", 200), 1.2, 2.5),
]


def rows():
    for kind, arguments, floor, goal in JOBS:
        yield kind(*arguments).measured(floor, goal)
