"""What the figures of maps and prototypes draw."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from handmade import run_of

import jaxcomp as jc
from jaxcomp import plots

WEIGHTS = np.arange(12.0).reshape(6, 2) ** 2


@pytest.fixture
def ax():
    page, ax = plots.figure()
    yield ax
    page.savefig(io.BytesIO(), dpi=50)
    plt.close("all")


def small_map(make=jc.Grid.hexagonal):
    return run_of(jc.SOM(make(2, 3)), WEIGHTS)


@pytest.mark.parametrize(("make", "corners"), [(jc.Grid.hexagonal, 6), (jc.Grid.rectangular, 4)])
def test_cells_share_a_side_exactly_when_their_units_are_neighbors(ax, make, corners):
    run = small_map(make)
    (cells,) = plots.u_matrix(run, ax=ax).collections
    outlines = [{*map(tuple, path.vertices.round(6))} for path in cells.get_paths()]
    assert {len(outline) for outline in outlines} == {corners}
    touching = [
        [a, b] for a in range(6) for b in range(a, 6) if len(outlines[a] & outlines[b]) == 2
    ]
    assert touching == run.rule.grid.edges().tolist()
    np.testing.assert_array_equal(cells.get_array(), jc.maps.u_matrix(run).ravel())
    assert ax.yaxis_inverted()


def test_hits_are_drawn_on_their_units(ax):
    (cells,) = plots.hits(small_map(), WEIGHTS[[5, 5, 1]], ax=ax).collections
    assert cells.get_array().tolist() == [None, 1, None, None, None, 2]


def test_the_label_map_pales_empty_units_and_shows_labels_literally(ax):
    plots.label_map(small_map(), WEIGHTS[[0, 5]], ["$\\no$", "_b"], ax=ax)
    colors = ax.collections[0].get_facecolors()
    assert (colors[:, 3] == 1).tolist() == [True, False, False, False, False, True]
    assert (colors[:, :3] == colors[0, :3]).all(axis=1).tolist() == [True] * 4 + [False] * 2
    assert len(ax.get_legend().get_texts()) == 2


def test_component_planes_have_a_panel_a_feature(ax):
    panels = plots.component_planes(small_map(), names=["length", "width"])
    assert [panel.get_title() for panel in panels] == ["length", "width"]
    np.testing.assert_array_equal(panels[1].collections[0].get_array(), WEIGHTS[:, 1])


def test_decision_regions_change_color_at_the_border(ax):
    run = run_of(jc.LVQ1(), [[0, 0], [4, 0], [6, 0]], ["a", "b", "b"])
    (image,) = plots.decision_regions(run, [[0, -1], [6, 1]], ["a", "b"], ax=ax).images
    line = np.asarray(image.get_array())[10]
    changes = np.linspace(*image.get_extent()[:2], len(line))[1:][
        (line[1:] != line[:-1]).any(axis=1)
    ]
    assert len(changes)
    np.testing.assert_allclose(changes, 2, atol=0.05)


def test_paths_lead_from_the_start_to_the_end(ax, iris):
    run = jc.train(jc.LVQ1(), *iris, trajectory=True)
    lines = plots.prototype_paths(run, *iris, features=(2, 3), ax=ax).lines
    paths = np.array([line.get_xydata() for line in lines])
    np.testing.assert_array_equal(paths[:, 0], run.start.weights[:, 2:])
    np.testing.assert_array_equal(paths[:, -1], run.state.weights[:, 2:])


def test_images_keep_the_maps_layout(ax):
    (image,) = plots.prototype_images(small_map(jc.Grid.rectangular), (1, 2), ax=ax).images
    assert image.get_array().compressed().tolist() == WEIGHTS.ravel().tolist()
    assert (~image.get_array().mask).any(axis=1).sum() == 2


def test_relevances_and_projection_show_the_metric(ax):
    rule, labels = jc.GMLVQ(diagonal=True), np.arange(6) % 2
    memory = rule.init(WEIGHTS, labels).memory._replace(omega=np.array([0.6, 0.8], np.float32))
    run = run_of(rule, WEIGHTS, labels, memory=memory)
    plots.relevances(run, ["less", "more"], ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["more", "less"]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], [0.64, 0.36], atol=1e-6)
    dots = plots.projection(run, WEIGHTS, labels).collections[0].get_offsets()
    np.testing.assert_allclose(dots, (WEIGHTS - WEIGHTS.mean(0))[:, ::-1] * [0.8, 0.6], atol=1e-4)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda run: plots.map_values(run, np.zeros((3, 2))), "a value for each unit"),
        (lambda run: plots.component_planes(run, names=["one"]), "2 features, but there are 1"),
        (lambda run: plots.component_planes(run, features=[2]), "from 0 to 1"),
        (plots.prototype_images, "pass their shape"),
        (plots.prototype_paths, "trajectory=True"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(small_map())
