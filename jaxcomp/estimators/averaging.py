"""Steady principal components from the jittering weights of a Hebbian rule on a stream.

A rate that finds the leading subspace in one pass is too high to settle in it, and too low to tell
close eigenvalues apart. So the subspace is averaged over the stream (Polyak and Juditsky 1992), and
its axes are those of the rows' covariance within it.
"""

import numpy as np

#: How many rows may be learned between two calls of `averaged`.
ROWS_AT_ONCE = 512


def averaged(
    components: np.ndarray, variances: np.ndarray, seen: int, weights: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `[k, features]` components and their `[k]` variances, after some more centered rows.

    Args:
        components, variances: Those from the `seen` rows before.
        weights: `[k, features]`, the rule's, once it has learned these rows.
    """
    # A row counts in proportion to its place in the stream, since early subspaces are poor.
    kept = (seen / (seen + len(rows))) ** 2
    both = np.concatenate([kept**0.5 * components, (1 - kept) ** 0.5 * weights])
    basis = np.linalg.svd(both, full_matrices=False)[2][: len(weights)]
    before, outputs = components @ basis.T, rows @ basis.T
    covariance = kept * (before.T * variances) @ before
    covariance += (1 - kept) * outputs.T @ outputs / len(rows)
    variances, axes = np.linalg.eigh(covariance)
    turned = axes.T[::-1] @ basis
    signs = np.where(np.sum(turned * components, axis=1) < 0, -1, 1)
    return signs[:, None] * turned, variances[::-1]
