"""What is drawn inside a map's units and between them, and the other pictures of a model."""

import numpy as np
import pytest

import jaxcomp as jc

ROWS = [[0, 0], [0, 0], [0, 0], [1, 10], [2, 40]]
LABELS = ["a", "a", "$b$", "$b$", "a"]


@pytest.fixture
def ax():
    return jc.plots.figure()[1]


@pytest.fixture
def square():
    rule = jc.SOM(jc.Grid.rectangular(2, 2))
    return rule, rule.init([[0, 0], [1, 10], [2, 40], [4, 20]])


def test_bars_scale_each_feature_and_lines_share_one_scale(square, ax):
    bars = jc.plots.codes(square, ax=ax).collections[-1].get_paths()
    heights = np.reshape([np.ptp(bar.vertices[:, 1]) for bar in bars], (4, 2))
    shares = (heights - heights.min()) / np.ptp(heights)
    np.testing.assert_allclose(shares, [[0, 0], [0.25, 0.25], [0.5, 1], [1, 0.5]], atol=1e-6)
    lines = jc.plots.codes(square, "lines", ax=ax).collections[-1].get_segments()
    rises = np.array([line[0, 1] - line[1, 1] for line in lines])  # Row 0 is at the top.
    np.testing.assert_allclose(rises / rises[2], [0, 9 / 38, 1, 16 / 38], atol=1e-6)


def test_rows_lie_apart_within_their_winners_cells(square, ax):
    dots = np.asarray(jc.plots.placed_rows(square, ROWS, LABELS, ax).collections[-1].get_offsets())
    assert dots.round().tolist() == [[0, 0], [0, 0], [0, 0], [1, 0], [0, 1]]
    assert len(np.unique(dots, axis=0)) == 5
    assert [label.get_text() for label in ax.get_legend().texts] == [r"\$b\$", "a"]


def test_each_slice_has_an_area_for_its_rows(square, ax):
    slices = jc.plots.class_shares(square, ROWS, LABELS, ax).collections[-1].get_paths()
    areas = np.array(
        [x @ np.roll(y, 1) - y @ np.roll(x, 1) for x, y in (s.vertices.T for s in slices)]
    )
    np.testing.assert_allclose(areas / areas[0], [1, 2, 1, 1], rtol=0.01)


def test_borders_run_between_clusters_and_clusters_get_a_key(square, ax):
    borders = jc.plots.clusters(square, [0, 1, 1, 1], ax).collections[-1].get_segments()
    assert sorted(sorted(border.tolist()) for border in borders) == [
        [[-0.5, 0.5], [0.5, 0.5]],
        [[0.5, -0.5], [0.5, 0.5]],
    ]
    assert [label.get_text() for label in ax.get_legend().texts] == ["cluster 0", "cluster 1"]
    assert ax.collections[0].colorbar is None


def test_a_few_whole_numbers_get_a_color_each(square, ax):
    assert jc.plots.map_values(square, [0, 1, 2, 1], "cluster", ax).collections[0].cmap.N == 3


def test_an_empty_unit_is_unlike_one_with_a_single_hit(square, ax):
    cells = jc.plots.hits(square, ROWS, ax).collections[0]
    colors = cells.to_rgba(cells.get_array())
    assert colors[3, :3].min() > 0.9 > colors[1, :3].max()


def test_unit_means_skip_gaps(square, ax):
    means = jc.plots.unit_means(square, ROWS, [1, 2, np.nan, 4, 5], ax=ax).collections[0]
    assert means.get_array().tolist() == [1.5, 4, 5, None]


def test_a_confusion_matrix_has_the_truth_down_the_side(ax):
    jc.plots.confusion(list("aaabb"), np.array(["a", "b", "b", "b", None]), ax)
    np.testing.assert_allclose(ax.images[0].get_array(), [[1 / 3, 2 / 3], [0, 1]])
    assert {t.get_position(): t.get_text() for t in ax.texts} == {
        (0, 0): "1",
        (1, 0): "2",
        (1, 1): "1",
    }


def test_a_large_maps_run_prints_in_a_few_lines(iris):
    lines = repr(jc.train(jc.SOM(jc.Grid.hexagonal(10, 10)), iris[0], steps=10)).splitlines()
    assert lines[0] == "Run of SOM: 100 units x 4 features, 10 of 10 steps, seed 0"
    assert len(lines) <= 4


def test_a_film_has_a_frame_for_the_start_and_each_checkpoint(iris, tmp_path):
    from PIL import Image

    run = jc.train(
        jc.SOM(jc.Grid.hexagonal(2, 3)), iris[0], steps=30, checkpoints=3, trajectory=True
    )
    film = jc.plots.animate(run, iris[0], features=(2, 3))
    film.save(tmp_path / "run.gif", writer="pillow")
    with Image.open(tmp_path / "run.gif") as image:
        assert image.n_frames == 4
    *_, units, net = film._fig.axes[0].collections
    np.testing.assert_allclose(units.get_offsets(), run.state.weights[:, 2:])
    assert len(net.get_segments()) == 9
