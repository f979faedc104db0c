"""Small public tables for classification, from scikit-learn and R's `mlbench` and `MASS`.

Each table's help page in its package credits the people who gathered and labelled it.
"""

import io
import subprocess

import pandas as pd
from sklearn import datasets

#: For each of R's tables: its package, its label, and the columns that are no features.
IN_R = {
    "Glass": ("mlbench", "Type", []),
    "Ionosphere": ("mlbench", "Class", []),
    "PimaIndiansDiabetes": ("mlbench", "diabetes", []),
    "Sonar": ("mlbench", "Class", []),
    "Vehicle": ("mlbench", "Class", []),
    "Vowel": ("mlbench", "Class", ["V1"]),  # The speaker's number.
    "HouseVotes84": ("mlbench", "Class", []),
    "Satellite": ("mlbench", "classes", []),
    "birthwt": ("MASS", "low", ["bwt"]),  # The label is a threshold on this weight.
    "Melanoma": ("MASS", "status", []),
    "crabs": ("MASS", "sex", ["index"]),
    "cats": ("MASS", "Sex", []),
    "bacteria": ("MASS", "y", ["ID"]),
}


def rscript(code, given=""):
    command = ["Rscript", "-e", code.strip()]
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def load(name):
    """The rows that have no gaps, and their labels. A factor becomes its level's number."""
    if name not in IN_R:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    package, label, others = IN_R[name]
    text = rscript(f"data({name}, package = '{package}'); write.csv(data.matrix({name}))")
    table = pd.read_csv(io.StringIO(text), index_col=0).drop(columns=others).dropna()
    return table.drop(columns=label).to_numpy(float), table[label].to_numpy(int)
