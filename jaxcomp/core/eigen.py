"""The eigenvectors of a table's second moments."""

import numpy as np

from jaxcomp.core.large_tables import slabs

#: With more rows and more features than this, finding every axis would take seconds.
_LARGE = 1000


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `[k]` eigenvalues of `<x x^T>`, largest first, and its `[k, features]` eigenvectors."""
    if len(rows) < rows.shape[1]:
        _, singular_values, vectors = np.linalg.svd(
            rows.astype(float, copy=False), full_matrices=False
        )
        return singular_values**2 / len(rows), vectors
    parts = (rows[some].astype(float, copy=False) for some in slabs(rows, fewest=2048))
    values, columns = np.linalg.eigh(sum(part.T @ part for part in parts) / len(rows))
    return values[::-1].clip(0), columns.T[::-1]


def leading_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At least the first `count` of `principal_axes`, which for a large table are estimates."""
    if min(rows.shape) <= _LARGE:
        return principal_axes(rows)
    from sklearn.utils.extmath import randomized_svd  # Slow to import.

    _, singular_values, vectors = randomized_svd(rows, count, n_iter=4, random_state=0)
    return singular_values**2 / len(rows), vectors
