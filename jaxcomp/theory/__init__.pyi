from . import hebbian as hebbian
from . import lvq as lvq
from . import maps as maps
from . import quantization as quantization
