"""The rules, rates, starts and maps that `fit` and `sweep` both take by name."""

import re

from jaxcomp.core import checks
from jaxcomp.planning.codebooks import METHODS
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule

#: Each kind of model, and its rules by name.
KINDS: dict[str, dict[str, type]] = {
    "classifier": names.CLASSIFIERS,
    "codebook": names.CODEBOOKS,
    "map": names.MAPS,
    "projection": names.COMPONENTS,
}


def named(typed: str, option: str) -> tuple[str, str]:
    """A rule's name in its usual spelling, and the kind of model that it trains."""
    name, kinds = names.normalized(typed), {n: kind for kind in KINDS for n in KINDS[kind]}
    checks.choice(option, name, kinds)
    return name, kinds[name]


def start(typed: str) -> str | Rule:
    """A method of starting, or a rule to train as a first phase."""
    name, phases = names.normalized(typed), KINDS["classifier"] | KINDS["codebook"]
    checks.choice("--start", name, [*METHODS, "pca", *phases])
    return phases[name]() if name in phases else name


def sides(typed: str) -> list[int]:
    """A map's rows and columns."""
    if not re.fullmatch(r"[1-9]\d*([xX][1-9]\d*)?", typed):
        raise ValueError(f"--map must be ROWSxCOLUMNS, such as 8x12, not {typed!r}")
    given = typed.lower().split("x")
    return [int(given[0]), int(given[-1])]
