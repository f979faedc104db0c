"""Three random shapes for each headline job, with its floor. Change SEED once they are tuned on."""

import numpy as np

from experiments.benchmark import headline, jobs
from experiments.benchmark.datasets import Excerpt, load

SEED = 3


def varied(kind, arguments, rng):
    """The arguments with the features and the size each between half and twice what they were."""

    def near(number, factor=2, most=np.inf):
        ends = np.log([number / factor, min(number * factor, most)])
        return round(np.exp(rng.uniform(*ends)))

    if kind is jobs.prediction:
        return near(arguments[0]), near(arguments[1]), *arguments[2:]
    (X, y), rest = load(arguments[0]), list(arguments[1:])
    source = "flower patches" if kind is jobs.default_codebook else "fashion"
    features, classes = near(X.shape[1], most=load(source)[0].shape[1]), min(y.max() + 1, 10)
    if rest:
        by_side = kind in (jobs.online_map, jobs.batch_map)
        rest[0] = near(rest[0], 2**0.5 if by_side else 2)
    return Excerpt(source, len(X), features, classes, int(rng.integers(1000))), *rest


def rows():
    rng = np.random.default_rng(SEED)
    for kind, arguments, floor, goal in headline.JOBS:
        for _ in range(3):
            yield kind(*varied(kind, arguments, rng)).measured(floor, goal)
