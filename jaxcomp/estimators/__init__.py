"""scikit-learn estimators: thin layers over `jaxcomp.train`."""

from jaxcomp.estimators.classifier import LVQClassifier
from jaxcomp.estimators.clustering import SelfOrganizingMap, VectorQuantizer
from jaxcomp.estimators.pca import HebbianPCA
from jaxcomp.estimators.supervised_maps import MapClassifier, MapRegressor
from jaxcomp.estimators.tuned import LVQClassifierCV

__all__ = [
    "HebbianPCA",
    "LVQClassifier",
    "LVQClassifierCV",
    "MapClassifier",
    "MapRegressor",
    "SelfOrganizingMap",
    "VectorQuantizer",
]
