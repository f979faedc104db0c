"""The built-in data sets, which are scikit-learn's."""

import numpy as np

#: Each data set, and the name of its column of labels.
DATASETS = {"iris": "species", "wine": "cultivar", "digits": "digit", "breast_cancer": "diagnosis"}


def columns(name: str) -> dict[str, np.ndarray]:
    """The `[rows]` columns of a built-in data set by name, with the labels last."""
    import sklearn.datasets  # Slow to import, and reading a file does without it.

    bunch = getattr(sklearn.datasets, f"load_{name}")()
    features = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    return features | {DATASETS[name]: bunch.target_names[bunch.target]}
