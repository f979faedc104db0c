"""Which row each step sees."""

import numpy as np

from jaxcomp.planning.weights import in_proportion

SAMPLINGS = ("shuffle", "independent")

_PAGE = 4096


class Stream:
    """The order in which a seed presents `rows` rows. Any stretch can be made without the rest.

    "shuffle" gives shuffled epochs, and "independent" gives draws with replacement. With
    `[rows]` weights, an epoch is as long, and holds each row in proportion to its weight.
    """

    def __init__(
        self, rows: int, seed: int, sampling: str, weight: np.ndarray | None = None
    ) -> None:
        self._rows, self._seed, self._sampling, self._weight = rows, seed, sampling, weight
        self._epochs = max(1, _PAGE // rows)
        self._latest = -1, np.empty(0, np.int32)

    def __getitem__(self, steps: slice) -> np.ndarray:
        length = self._epochs * self._rows
        first, offset = divmod(steps.start, length)
        pages = [self._page(page) for page in range(first, (steps.stop - 1) // length + 1)]
        joined = pages[0] if len(pages) == 1 else np.concatenate(pages)
        return joined[offset : offset + steps.stop - steps.start]

    def _page(self, page: int) -> np.ndarray:
        if page != self._latest[0]:
            rng = np.random.default_rng([self._seed, 1, page])
            if self._weight is not None and self._sampling == "shuffle":
                rows = in_proportion(self._weight, self._rows, rng, self._epochs)
            elif self._weight is not None:
                chances = self._weight / self._weight.sum()
                rows = rng.choice(self._rows, self._epochs * self._rows, p=chances)
            elif self._sampling == "shuffle" and self._epochs == 1:
                rows = rng.permutation(self._rows)  # The same as below, but other threads may run.
            elif self._sampling == "shuffle":
                rows = rng.permuted(np.tile(np.arange(self._rows), (self._epochs, 1)), axis=1)
            else:
                rows = rng.integers(self._rows, size=(self._epochs, self._rows))
            self._latest = page, rows.ravel().astype(np.int32)
        return self._latest[1]
