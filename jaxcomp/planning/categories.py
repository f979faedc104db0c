"""Columns of categories, as the features that stand for them.

A column gets a feature of 0 or 1 for each of its levels, such as "soil=clay", or just one if it has
two levels. Letter case, spare blanks and a last full stop do not tell levels apart.
"""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

#: The levels of each column of categories, by the column's name.
Categories = dict[str, tuple[str, ...]]

YES_NO = "no", "yes"
_ANSWERS = {"n": "no", "no": "no", "y": "yes", "yes": "yes"}
_TRUTHS = {"false": "no", "0": "no", "true": "yes", "1": "yes"}
_MOST_LEVELS = 1000


def levels_of(values: Iterable[object], column: str) -> tuple[str, ...]:
    """The levels among some values, none of which is a gap, each in its first spelling."""
    spellings = {_key(text): text for text in sorted(map(_text, values), reverse=True)}
    if spellings and spellings.keys() <= _ANSWERS.keys():
        return YES_NO
    if not 0 < len(spellings) <= _MOST_LEVELS:
        raise ValueError(
            f"{column!r} has {len(spellings):,} categories; it must have 1 to {_MOST_LEVELS:,}"
        )
    return tuple(spellings[key] for key in sorted(spellings))


def are_answers(values: Iterable[object]) -> bool:
    """Whether there is nothing but yes and no among some values."""
    return all(_key(value) in _ANSWERS for value in values)


def features_of(column: str, categories: Categories | None) -> list[str]:
    """The names of the features that stand for a column, of whatever kind."""
    levels = (categories or {}).get(column)
    return [column] if levels is None else [f"{column}={level}" for level in _marked(levels)]


def all_features(columns: Iterable[str], categories: Categories | None) -> list[str]:
    """The names of the features that stand for these columns."""
    return [name for column in columns for name in features_of(column, categories)]


def columns_of(features: Sequence[str], categories: Categories) -> list[str]:
    """The names of the columns from which these features came."""
    origin = {feature: name for name in categories for feature in features_of(name, categories)}
    return list(dict.fromkeys(origin.get(feature, feature) for feature in features))


def blocks(columns: Sequence[str] | None, categories: Categories | None) -> list[list[int]]:
    """The places among the `columns` of each category column's features."""
    place = {name: number for number, name in enumerate(columns or ())}
    return [[place[name] for name in features_of(one, categories)] for one in categories or ()]


def indicators(values: Any, levels: tuple[str, ...], column: str, gaps: bool) -> np.ndarray:
    """`[rows, features]` for `[rows]` values. With `gaps`, an unknown level counts as one."""
    import pandas as pd  # Slow to import, and arrays have no categories.

    codes, distinct = pd.factorize(pd.Series(values))
    known = {_key(level): number for number, level in enumerate(levels)}
    if levels == YES_NO:
        known = {spelling: known[answer] for spelling, answer in (_ANSWERS | _TRUTHS).items()}
    numbers = [known.get(_key(value), -1) for value in distinct]
    if unknown := [code for code, number in enumerate(numbers) if number < 0]:
        problem = (
            f"{column!r} has the category {distinct[unknown[0]]!r:.40}, but the model knows only "
            f"{', '.join(map(repr, levels)):.200}"
        )
        if not gaps:
            raise ValueError(f"{problem}; correct it, or ignore missing values")
        rows = np.isin(codes, unknown).sum()
        warnings.warn(f"{problem}; {rows:,} row(s) with unknown ones get a gap there", stacklevel=2)
    table = np.vstack([np.eye(len(levels)), np.full(len(levels), np.nan)])
    return table[np.array([*numbers, -1])[codes], -len(_marked(levels)) :]


def found_in(X: Any) -> Categories | None:
    """Those of a DataFrame: its columns of type "category", and those of yes and no."""
    found = {}
    for place, (name, kind) in enumerate(X.dtypes.items() if hasattr(X, "select_dtypes") else ()):
        if kind.name == "category":
            if len(kind.categories) and not (kind.ordered and kind.categories.dtype.kind in "iuf"):
                found[str(name)] = levels_of(kind.categories, str(name))
        elif kind.kind in "OU" and len(cells := X.iloc[:, place].dropna()) and are_answers(cells):
            found[str(name)] = YES_NO
    return found or None


def expanded(X: Any, categories: Categories | None, gaps: bool) -> Any:
    """A DataFrame with features in place of these columns. Any other X is left as it is."""
    if not categories or not hasattr(X, "select_dtypes"):
        return X
    import pandas as pd

    parts = []
    for name, column in X.reset_index(drop=True).rename(columns=str).items():
        if name in categories:
            table = indicators(column, categories[name], name, gaps)
            column = pd.DataFrame(table, columns=features_of(name, categories))
        parts.append(column)
    return pd.concat(parts, axis=1)


def collapsed(X: np.ndarray, features: Sequence[str], categories: Categories) -> Any:
    """The DataFrame from which `expanded` would make these `[rows, features]`."""
    import pandas as pd

    frame = pd.DataFrame(X, columns=features, copy=False)
    for (name, levels), block in zip(categories.items(), blocks(features, categories), strict=True):
        codes = X[:, block] @ np.arange(len(levels))[-len(block) :]
        column = pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), levels)
        frame.insert(frame.columns.get_loc(features[block[0]]), name, column)
        frame = frame.drop(columns=features_of(name, categories))
    return frame


def _marked(levels: tuple[str, ...]) -> tuple[str, ...]:
    return levels[len(levels) == 2 :]


def _text(value: object) -> str:
    """A whole number reads the same from a column of integers and from one of floats."""
    return re.sub(
        r"^(-?\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", str(value)).split())
    )


def _key(value: object) -> str:
    return unicodedata.normalize("NFKC", _text(value)).casefold().removesuffix(".")
