"""The headline's jobs with every core visible, and on the jax of the interpreter NEWEST_PYTHON."""

import json
import os
import subprocess
import sys

_CHILD = """
from experiments.benchmark.timing import first_and_best, pin
if {pinned}:
    pin()
import json, jax
from experiments.benchmark.headline import JOBS
jobs = (kind(*arguments) for kind, arguments, _, _ in JOBS)
print(json.dumps([jax.__version__, {{job.work: first_and_best(job.call, 2)[1] for job in jobs}}]))
"""


def timed(python, pinned):
    command, environment = [python, "-c", _CHILD.format(pinned=pinned)], {"JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    version, seconds = json.loads(printed.splitlines()[-1])
    return f"jax {version}, {'one core' if pinned else 'all cores'}", seconds


def rows():
    pythons = dict.fromkeys([sys.executable, os.environ.get("NEWEST_PYTHON", sys.executable)])
    (_, first), *others = (timed(python, pinned) for python in pythons for pinned in (True, False))
    for work, seconds in first.items():
        slower = {f"times as long on {name}": times[work] / seconds for name, times in others}
        yield {"work": work, "seconds": seconds} | slower
