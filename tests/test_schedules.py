import numpy as np
import optax
import pytest

import jaxcomp as jc
from jaxcomp import schedules


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (0.5, [0.5, 0.5, 0.5, 0.5]),
        ("constant", [0.03] * 4),
        ("linear", [0.03, 0.0225, 0.015, 0.0075]),
        (jc.linear(0.5, 0.1), [0.5, 0.4, 0.3, 0.2]),
        (jc.cosine(0.4), [0.4, 0.2 + 0.1 * 2**0.5, 0.2, 0.2 - 0.1 * 2**0.5]),
        (jc.exponential(0.8, 0.05), [0.8, 0.4, 0.2, 0.1]),
        (jc.inverse_time(0.6, 0.12), [0.6, 0.3, 0.2, 0.15]),
        ([0.1, 0.4, 0.2, 0.3], [0.1, 0.4, 0.2, 0.3]),
        (optax.linear_schedule(0.4, 0.2, 2), [0.4, 0.3, 0.2, 0.2]),
        (optax.piecewise_interpolate_schedule("linear", 0.4, {2: 0.5}), [0.4, 0.3, 0.2, 0.2]),
    ],
)
def test_train_and_update_use_these_rates(float64, schedule, expected):
    rule = jc.LVQ1(learning_rate=schedule)
    state = rule.init([[1.0], [9.0]], [0, 1], steps=4)
    run = jc.train(rule, [[0.0], [9.0]], [0, 1], start=state, order=[0] * 4, trajectory=True)
    path = np.cumprod(1 - np.array(expected))
    np.testing.assert_allclose(run.history.trajectory[:, 0, 0], path, rtol=1e-12)
    for _ in range(4):
        state = rule.update(state, [0.0], 0)
    assert state.weights[0, 0] == pytest.approx(path[-1], rel=1e-12)


def test_a_schedule_carries_on_across_pages(float64):
    steps = 2 * schedules.PAGE + 5
    rates = 1e-4 * (1 - np.arange(steps) / steps)
    for schedule in (jc.linear(1e-4), optax.linear_schedule(1e-4, 0, steps), rates):
        run = jc.train(jc.WTA(schedule), [[0.0]], start=[[1.0]], steps=steps, checkpoints=7)
        assert run.state.weights[0, 0] == pytest.approx(np.prod(1 - rates), rel=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jc.LVQ1(learning_rate=-0.1), "learning_rate must be finite and not negative"),
        (lambda: jc.LVQ1(learning_rate=jc.linear(0.1, -1)), "learning_rate"),
        (lambda: jc.LVQ1(learning_rate=[0.1, np.nan]), "learning_rate"),
        (lambda: jc.LVQ1(learning_rate="cubic"), "'linear'.*not 'cubic'"),
        (lambda: jc.LVQ21(window=1.5), "window must be between 0 and 1, not 1.5"),
        (lambda: jc.LVQ21(distance="dot"), "distance must be one of"),
        (lambda: jc.SOM(jc.Grid.rectangular(3, 4), learning_rate=5), "learning_rate.*not 5"),
        (lambda: jc.SOM(jc.Grid.rectangular(3, 4), radius=-1), "radius"),
        (lambda: jc.SOM((3, 4)), "grid must be"),
        (lambda: jc.exponential(0.1, 0), "above 0"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("shape", [jc.linear, jc.cosine, jc.exponential, jc.inverse_time])
def test_a_shape_holds_its_end_past_the_horizon(shape):
    assert shape(0.5, 0.1).over(10)(30) == pytest.approx(0.1)
