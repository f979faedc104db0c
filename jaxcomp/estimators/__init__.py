"""scikit-learn estimators: thin layers over `jaxcomp.train`."""

from jaxcomp.estimators.classifier import LVQClassifier
from jaxcomp.estimators.clustering import SelfOrganizingMap, VectorQuantizer
from jaxcomp.estimators.pca import HebbianPCA

__all__ = ["HebbianPCA", "LVQClassifier", "SelfOrganizingMap", "VectorQuantizer"]
