"""What `jaxcomp sweep` draws: LVQ1, LVQ2.1 and LVQ3 on digits, over schedules and windows."""

import shutil
import tempfile
from pathlib import Path

from jaxcomp.cli import main as command_line

KEPT = {
    "curves.png": "digits_sweep.png",
    "heat_map.png": "digits_heat_map.png",
    "ranking.csv": "digits_sweep.csv",
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        command_line(["sweep", "--out", folder])
        for made, kept in KEPT.items():
            shutil.copyfile(Path(folder, made), Path("results", kept))


if __name__ == "__main__":
    main()
