"""What is done with a sweep's results: opening them again, and drawing them."""

from pathlib import Path

import numpy as np
import pytest
import xarray

import jaxcomp as jc


@pytest.fixture
def results():
    """Two rates by two windows by two seeds. At the second rate, one run and then both diverged."""
    accuracy = np.arange(16).reshape(2, 2, 2, 2) / 16
    diverged = np.array([[[0, 0], [0, 0]], [[0, 1], [1, 1]]], bool)
    axes = {"learning_rate": ["low", "$x_$"], "window": [0.1, 0.2], "seed": [0, 1], "step": [5, 10]}
    names = list(axes)
    return xarray.Dataset({"accuracy": (names, accuracy), "diverged": (names[:3], diverged)}, axes)


def test_curves_leave_out_diverged_runs_and_count_them(results):
    page, ax = jc.plots.figure()
    jc.plots.curves(results, "accuracy", ax)
    means = [16 * line.get_ydata() for line in ax.lines]
    np.testing.assert_array_equal(means, [[1, 2], [5, 6], [8, 9], [np.nan, np.nan]])
    endings = [label.get_text().split(", ")[-1] for label in ax.get_legend().get_texts()]
    assert endings == ["window 0.1", "window 0.2", "1 diverged", "2 diverged"]
    page.draw_without_rendering()


def test_a_heat_map_leaves_blank_any_cell_with_a_diverged_run(results):
    page, ax = jc.plots.figure()
    jc.plots.heat_map(results, ax=ax)
    assert [cell.get_text() for cell in ax.texts] == ["0.125", "0.375", "diverged", "diverged"]
    assert ax.images[0].get_clim() == (0.125, 0.375)
    page.draw_without_rendering()


def test_a_sweep_of_format_version_1_still_opens_and_ranks():
    results = xarray.load_dataset(Path(__file__).parents[1] / "fixtures" / "version1_sweep.nc")
    assert results.attrs["format_version"] == 1
    assert results["labels"].sel(fold=0).values.tolist() == ["setosa", "versicolor", "virginica"]
    assert results["weights"].dims == ("learning_rate", "window", "seed", "fold", "unit", "feature")
    ranking = jc.ranking(results)
    assert ranking[["learning_rate", "window"]].values.tolist() == [
        ["constant", 0.1],
        ["linear", 0.1],
        ["linear", 0.3],
        ["constant", 0.3],
    ]
    assert ranking["mean"].tolist() == pytest.approx([0.9533, 0.9333, 0.9267, 0.86], abs=1e-4)
    assert jc.best(results)["mean"] == ranking["mean"][0]


def test_rate_means_each_rules_own_rate(iris):
    rules, options = [jc.LVQ1(0.1), jc.GLVQ()], {"units": 3, "steps": 30}
    results = jc.sweep(rules, *iris, over={"rate": [0.02, 0.2]}, **options)
    for rule in (jc.LVQ1(0.2), jc.GLVQ(relative_rate=0.2)):
        taken = jc.run_from(results, rule=type(rule).__name__, rate=0.2)
        assert taken.rule.describe() == rule.describe()
        alone = jc.train(rule, *iris, **options)
        np.testing.assert_allclose(taken.state.weights, alone.state.weights, atol=1e-5)
    with pytest.raises(ValueError, match="both 'rate'"):
        jc.sweep(rules, *iris, over={"rate": [0.1], "relative_rate": [0.1]})
