"""Taking a rule, or a whole run, out of a sweep's results."""

import dataclasses
from typing import Any

import jax
import numpy as np
import xarray

from jaxcomp.analysis import ranking
from jaxcomp.core import compiling
from jaxcomp.planning.plan import with_zeros
from jaxcomp.rules.base import Rule
from jaxcomp.rules.lvq import LVQ
from jaxcomp.rules.rates import at_factor, automatic
from jaxcomp.state import State
from jaxcomp.training.as_json import completed
from jaxcomp.training.recipe import Recipe
from jaxcomp.training.results import storable
from jaxcomp.training.run import Run


def best_rule(results: xarray.Dataset, by: str | None = None, maximize: bool | None = None) -> Rule:
    """The rule of the setting that `ranking` puts first, with its real numbers and schedules.

    `best` gives the same setting's `units`, `steps` and other labels. An Optax schedule comes back
    as an array of its values, as it does from a model file.

    Args:
        results: What `sweep` returned, or a selection from it.
        by: As for `ranking`.
        maximize: As for `ranking`.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> rule = jc.best_rule(results)  # Ready to train on all the rows.
        >>> rule.learning_rate
        0.03
    """
    found = ranking.scores(results, by, maximize)
    ranking.check_sound(found)
    settings = results["diverged"].isel(seed=0, fold=0, missing_dims="ignore")
    place = np.unravel_index(found.places[0], settings.shape)
    return _rule(results.isel(dict(zip(settings.dims, place, strict=True))))


def run_from(results: xarray.Dataset, /, **labels: Any) -> Run:
    """One of a sweep's runs, as `train` would have returned it. It predicts from raw rows.

    Args:
        results: What `sweep` returned, from memory or from a file, or a selection from it.
        **labels: The run's place along each dimension, as in `window=0.1, seed=0, fold=2`. Leave
            out a dimension of length 1, or an argument that the rule lacks.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> run = jc.run_from(results, learning_rate=0.03, fold=2)
        >>> run.predict(X[[0, 50, 100]]).tolist()
        [0, 1, 2]
    """
    recipe = Recipe(results.attrs)
    one = _selected(results, recipe, labels)
    rule, length = _rule(one), int(one["length"])
    if isinstance(rule, LVQ) and isinstance(getattr(rule, rule.rate_field(), None), automatic):
        rule = at_factor(rule, float(one["rate_factor"]))
    weights: Any = one["weights"].dropna("unit", how="all").values
    if one.attrs.get("weights_in") == "data units":
        weights = np.nan_to_num((weights - one["offset"].values) / one["scale"].values)
    weights, units = weights.astype(one.attrs["precision"]), len(weights)
    unit_labels = None
    if rule.supervised:
        classes = recipe.classes
        code = {str(label): n for n, label in enumerate(storable(classes).tolist())}
        stored = one["labels"].values[:units].astype(storable(classes).dtype)
        unit_labels = classes[[code[str(label)] for label in stored.tolist()]]

    reached = one.sel(step=one["step"] <= length)
    measured = {name: reached[name].values for name in (*ranking.curve_names(reached), "step")}
    measured = {name: values for name, values in measured.items() if not np.isnan(values).all()}
    if "trajectory" in one:
        measured["trajectory"] = reached["trajectory"].values[:, :units]
    steps: Any = np.array(length, np.int64 if weights.dtype == np.float64 else np.int32)
    run = Run(
        rule=rule,
        state=State(weights, steps, steps, _memory(one, rule, weights, unit_labels)),
        start=None,
        labels=unit_labels,
        diverged=bool(one["diverged"]),
        seed=int(one["seed"]),
        sampling=one.attrs["sampling"],
        rows=int(one["training_rows"]),
        checkpoints=measured["step"].tolist(),
        measured=measured,
        columns=recipe.columns,
        categories=recipe.categories,
        offset=one["offset"].values if "offset" in one else None,
        scale=one["scale"].values if "scale" in one else None,
    )
    return dataclasses.replace(run, state=completed(run.state, run))


def _rule(one: xarray.Dataset) -> Rule:
    recipe = Recipe(one.attrs)
    chosen = {name: one[name].item() for name in recipe.labels if name in one.coords}
    if "rule" in chosen:  # Any label will do for an argument that the rule lacks.
        lacks = recipe.lacks[recipe.labels["rule"].index(chosen["rule"])]
        chosen = {
            name: labels[0] for name, labels in recipe.labels.items() if name in lacks
        } | chosen
    if lost := [name for name in recipe.labels if name not in chosen]:
        raise ValueError(f"these results no longer say which {lost[0]} they are for")
    return recipe.rule(chosen, int(one["length"]))


def _selected(results: xarray.Dataset, recipe: Recipe, labels: dict[str, Any]) -> xarray.Dataset:
    dimensions = [str(name) for name in results["diverged"].dims]
    if "step" not in results.dims:
        raise ValueError("results hold the weights of the last step only, so select no step")
    if unknown := labels.keys() - {*dimensions, *recipe.labels}:
        raise ValueError(f"the results have no {min(unknown)}; they have {', '.join(dimensions)}")
    for name in sorted(dimensions, key=lambda name: name != "rule"):
        options = results[name].values.tolist()
        rule = (
            recipe.labels["rule"].index(results["rule"].item())
            if "rule" in recipe.labels and name != "rule"
            else 0
        )
        if (len(options) == 1 and name not in labels) or (
            name != "rule" and name in recipe.lacks[rule]
        ):
            results = results.isel({name: 0})
        elif labels.get(name) in options:
            results = results.isel({name: options.index(labels[name])})
        else:
            got = f", not {labels[name]!r}" if name in labels else ""
            raise ValueError(f"say which run: {name} must be one of {options!r:.200}{got}")
    return results


def _memory(one: xarray.Dataset, rule: Rule, weights: np.ndarray, labels: Any) -> list[Any]:
    """The arrays of the rule's memory, which the results hold end to end."""
    with jax.enable_x64(weights.dtype == np.float64):
        blank = jax.tree.leaves(with_zeros(rule).init(weights, labels).memory)
    leaves, begin = [], 0
    for leaf in blank:
        like = jax.random.key_data(leaf) if compiling.is_key(leaf) else leaf
        values: Any = (
            one["memory"].values[begin : begin + like.size].reshape(like.shape).astype(like.dtype)
        )
        leaves.append(
            jax.random.wrap_key_data(values, impl=jax.random.key_impl(leaf))
            if compiling.is_key(leaf)
            else values
        )
        begin += like.size
    return leaves
