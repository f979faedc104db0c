"""The eigenvectors of a table's second moments."""

import numpy as np


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `[k]` eigenvalues of `<x x^T>`, largest first, and its `[k, features]` eigenvectors."""
    if len(rows) < rows.shape[1]:
        _, singular_values, vectors = np.linalg.svd(rows, full_matrices=False)
        return singular_values**2 / len(rows), vectors
    values, columns = np.linalg.eigh(rows.T @ rows / len(rows))
    return values[::-1].clip(0), columns.T[::-1]
