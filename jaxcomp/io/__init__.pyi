from .models import load as load
from .models import save as save
from .pak import read_cod as read_cod
from .pak import read_dat as read_dat
from .pak import write_cod as write_cod
from .pak import write_dat as write_dat
from .tables import read_table as read_table
