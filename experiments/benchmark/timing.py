"""Timing a call, pinning to one core, and reporting."""

import os
import time
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[2] / "results"


def seconds(call):
    """How long one call takes."""
    begin = time.perf_counter()
    call()
    return time.perf_counter() - begin


def first_and_best(call, repeats=3):
    """The seconds of the first call, compilation included, and of the best later one."""
    return seconds(call), min(seconds(call) for _ in range(repeats))


def pin(cores=1):
    """Confine this process and its children. Call it before JAX or BLAS starts any threads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    else:
        print("This system cannot pin a process, so all cores are in use.")


def report(name, rows):
    """Print rows as they come, then as a table, and write the table to results/."""
    kept = []
    for row in rows:
        kept.append(row)
        print(
            "  ...", *(f"{v:.3g}" if isinstance(v, float) else v for v in row.values()), flush=True
        )
    table = pd.DataFrame(kept)
    print(table.to_string(index=False, na_rep="-", float_format="{:,.2f}".format), end="\n\n")
    table.to_csv(RESULTS / f"speed_{name}.csv", index=False, float_format="%.4g")
