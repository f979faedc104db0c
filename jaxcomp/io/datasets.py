"""The built-in data sets: scikit-learn's own files, read without the second it takes to import."""

import importlib.util
from pathlib import Path
from typing import NamedTuple

import numpy as np


class _Bundled(NamedTuple):
    file: str
    label: str
    classes: list[str] | None
    features: list[str]


_NUCLEUS = [
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
]
DATASETS = {
    "iris": _Bundled(
        "iris.csv",
        "species",
        ["setosa", "versicolor", "virginica"],
        [f"{part} {size} (cm)" for part in ("sepal", "petal") for size in ("length", "width")],
    ),
    "wine": _Bundled(
        "wine_data.csv",
        "cultivar",
        ["class_0", "class_1", "class_2"],
        [
            *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols"),
            *("flavanoids", "nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue"),
            *("od280/od315_of_diluted_wines", "proline"),
        ],
    ),
    "digits": _Bundled(
        "digits.csv.gz",
        "digit",
        None,
        [f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
    ),
    "breast_cancer": _Bundled(
        "breast_cancer.csv",
        "diagnosis",
        ["malignant", "benign"],
        [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _NUCLEUS],
    ),
}


def columns(name: str) -> dict[str, np.ndarray]:
    """The `[rows]` columns of a built-in data set by name, with the labels last."""
    file, label, classes, features = DATASETS[name]
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("the built-in data sets need scikit-learn", name="sklearn")
    path = Path(package.origin).parent / "datasets" / "data" / file
    *values, codes = np.loadtxt(path, delimiter=",", skiprows=int(classes is not None)).T
    labels = codes.astype(int) if classes is None else np.array(classes)[codes.astype(int)]
    return dict(zip(features, values, strict=True)) | {label: labels}
