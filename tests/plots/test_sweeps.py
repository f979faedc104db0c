"""Figures of sweeps show the right numbers, and stay readable."""

import itertools

import numpy as np
import pytest
import xarray

import jaxcomp as jc


@pytest.fixture(scope="module")
def study(iris):
    over = {"window": [0.1, 0.3], "rows": [90, 30], "steps": [20, 40]}
    rules = {"$x_$": jc.LVQ1(), "LVQ3": jc.LVQ3()}
    return jc.sweep(rules, *iris, over=over, units=3, folds=3, checkpoints=4)


def grid(rates, windows):
    axes = {"learning_rate": range(rates), "window": windows, "step": [1, 2]}
    accuracy = np.linspace(0, 1, rates * len(windows) * 2).reshape(rates, -1, 2)
    variables = {"accuracy": (list(axes), accuracy)}
    return xarray.Dataset(variables | {"diverged": (list(axes)[:2], accuracy[..., 0] < 0)}, axes)


def key(ax):
    return [label.get_text() for label in ax.get_legend().get_texts()]


def test_a_line_ends_with_its_runs_and_a_rule_is_drawn_once(study):
    page, ax = jc.plots.figure()
    jc.plots.curves(study.sel(rows=30), ax=ax)
    assert [line.get_xdata()[-1] for line in ax.lines] == [20, 40] * 3
    assert key(ax)[1:3] == [r"\$x_\$, steps 40", "LVQ3, window 0.1, steps 20"]
    page.draw_without_rendering()


def test_a_history_without_accuracy_draws_its_own_curve(iris):
    history = jc.train(jc.SOM(jc.Grid.hexagonal(2, 2)), iris[0], steps=20).history
    ax = jc.plots.curves(history, ax=jc.plots.figure()[1])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), history["quantization_error"])
    with pytest.raises(ValueError, match=r"one of .*quantization_error"):
        jc.plots.curves(history, "accuracy", ax)


def test_many_lines_differ_and_their_legend_covers_none():
    page, ax = jc.plots.figure(panel=(6, 4))
    jc.plots.curves(grid(5, [0.1, 0.2, 0.3, 0.4]), ax=ax)
    page.draw_without_rendering()
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 20
    assert ax.get_legend().get_window_extent().x0 >= ax.bbox.x1


def test_of_very_many_lines_the_best_are_named():
    ax = jc.plots.curves(grid(10, [0.1, 0.2, 0.3]), ax=jc.plots.figure()[1])
    assert (key(ax)[0], key(ax)[-1]) == ("learning rate 9, window 0.3", "24 others")
    assert len(ax.lines) == 30


def test_a_heat_map_keeps_its_labels_apart():
    page, ax = jc.plots.figure()
    jc.plots.heat_map(grid(60, np.linspace(0.02, 0.4, 8)), ax=ax)
    page.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    second = ax.get_xticklabels()[1]
    assert (second.get_text(), second.get_rotation()) == ("0.0743", 45)


def test_a_missing_curve_is_not_called_diverged(study):
    ax = jc.plots.heat_map(study, "rule", "rows", "in_window", jc.plots.figure()[1])
    assert [cell.get_text() for cell in ax.texts[:2]] == ["\N{EN DASH}"] * 2


def test_against_draws_final_means_in_order(study):
    part = study.sel(steps=20)
    ax = jc.plots.against(part, "rows", ax=jc.plots.figure()[1])
    means = part["accuracy"].isel(step=-1).mean(["seed", "fold"]).sortby("rows").values
    np.testing.assert_allclose([n.get_ydata() for n in ax.lines], means.reshape(4, 2)[1:], 1e-6)
    assert ax.lines[0].get_xdata().tolist() == [30, 90]
    with pytest.raises(ValueError, match="one of the swept"):
        jc.plots.against(part, "units", ax=ax)


def test_against_leaves_out_a_point_with_a_diverged_run():
    results = grid(1, [0.1, 0.2])
    results["diverged"][0, 0] = True
    ax = jc.plots.against(results, "window", ax=jc.plots.figure()[1])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [np.nan, 1])
    assert key(ax) == ["learning rate 0, 1 diverged"]


def test_a_list_of_settings_is_named_by_its_values(iris):
    over = [{"learning_rate": 0.1, "window": 0.2}, {"learning_rate": 0.01}]
    results = jc.sweep(jc.LVQ3(), *iris, over=over, units=3, steps=20, folds=3)
    _, (left, right) = jc.plots.figure(1, 2)
    names = ["learning rate 0.1, window 0.2", "learning rate 0.01"]
    assert key(jc.plots.curves(results, ax=left)) == names
    (points,) = jc.plots.against(results, "learning_rate", ax=right).lines
    assert (points.get_xdata().tolist(), points.get_linestyle()) == ([0.01, 0.1], "None")


def test_panels_share_a_scale_and_a_legend(study):
    page = jc.plots.panels(jc.plots.heat_map, study, "rows", "window", by=["rule", "steps"])
    (limits,) = {ax.images[0].get_clim() for ax in page.axes[:4]}
    means = study["accuracy"].isel(step=-1).mean(["seed", "fold"])
    assert limits == pytest.approx((float(means.min()), float(means.max())))
    assert page.axes[1].get_title() == r"\$x_\$, steps 40"
    page = jc.plots.panels(jc.plots.against, study, "rows", by="steps")
    assert [ax.get_legend() is not None for ax in page.axes] == [False, True]
    with pytest.raises(ValueError, match="by must be"):
        jc.plots.panels(jc.plots.curves, study, by="colour")


def test_intervals_are_the_comparisons(study):
    table = jc.compare(study).assign(worse=False)
    page, ax = jc.plots.figure()
    jc.plots.intervals(table, ax, most=5)
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(ends, table[["low", "high"]][:5])
    assert "first 5 of 12" in ax.get_xlabel()
    page.draw_without_rendering()
    with pytest.raises(TypeError, match="compare"):
        jc.plots.intervals(jc.ranking(study), ax)


def test_values_from_zero_that_span_decades_are_spread_out(iris):
    results = jc.sweep(jc.LVQ1(), *iris, steps=10, over={"learning_rate": [0, 1e-4, 1e-3, 0.1]})
    ax = jc.plots.against(results, "learning_rate", ax=jc.plots.figure()[1])
    assert ax.get_xscale() == "symlog"
