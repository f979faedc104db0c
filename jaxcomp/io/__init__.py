"""Tables, model files and the formats of LVQ_PAK and SOM_PAK."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
