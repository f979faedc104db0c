"""The Oja check, its figure and its command."""

import io

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

import jaxcomp as jc
from jaxcomp.cli import main
from jaxcomp.oja_check import stability, steady_state

IRIS, DIGITS = datasets.load_iris().data, datasets.load_digits().data


def failed(report):
    return {name for name, claim in report.claims.items() if not claim.passed}


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("scale", [1, 1000])
def test_the_defaults_pass_on_real_data(name, center, scale):
    X = scale * getattr(datasets, f"load_{name}")().data
    report = jc.check_oja(X, center=center)
    assert report
    assert not report.causes
    assert any("direction of the mean" in note for note in report.notes) != center
    X = X - center * X.mean(axis=0)
    top = np.linalg.svd(X, full_matrices=False)[2][0]
    assert abs(report.weights @ top) == pytest.approx(1, abs=0.001)
    assert_allclose(report.weights, report.eigenvector, atol=0.005)


def test_each_measurement_is_what_it_says():
    report = jc.check_oja(IRIS, learning_rate=0.012)
    C, norm = IRIS.T @ IRIS / len(IRIS), np.linalg.norm(report.weights)
    v, (values, vectors) = report.weights / norm, np.linalg.eigh(C)
    measured = {name: claim.measured for name, claim in report.claims.items()}
    assert measured == pytest.approx(
        {
            "norm": norm,
            "angle": np.degrees(np.arccos(abs(v @ vectors[:, -1]))),
            "residual": np.linalg.norm(C @ v - (v @ C @ v) * v) / values[-1],
            "power": np.mean((IRIS @ v) ** 2),
            "jacobian": 0,
            "stable": 1,
        }
    )
    assert report.claims["power"].expected == pytest.approx(values[-1])
    assert_allclose(report.growth, [values[-2] - values[-1], *(values[-1] - values[-2::-1])])


@pytest.mark.parametrize(
    ("X", "options", "causes"),
    [
        (IRIS, {"steps": 1}, ["too few steps"]),
        (IRIS, {"steps": 20}, ["too few steps"]),
        (IRIS, {"learning_rate": 1e-7}, ["too few steps"]),
        (DIGITS, {"center": True, "steps": 2000}, ["too few steps"]),
        (IRIS, {"learning_rate": 0.012}, ["rate too high"]),
        (IRIS, {"relative_rate": 5.0}, ["rate too high"]),
        (DIGITS, {"center": True, "learning_rate": 1e-4}, ["rate too high"]),
        (
            DIGITS,
            {"center": True, "learning_rate": 1e-4, "steps": 20},
            ["too few steps", "rate too high"],
        ),
    ],
)
def test_a_failure_names_its_cause(X, options, causes):
    report = jc.check_oja(X, **options)
    assert not report
    assert {"angle", "power"} <= failed(report) <= {"norm", "angle", "residual", "power"}
    assert list(report.causes) == causes
    assert str(report).endswith(f"FAIL: {' and '.join(causes)}")


def test_a_noisy_run_does_not_pass_by_ending_on_a_lucky_step():
    reports = [jc.check_oja(IRIS, learning_rate=0.01, seed=seed) for seed in range(6)]
    assert any(report.run.degrees[-1] < 4 for report in reports)
    assert all(list(report.causes) == ["rate too high"] for report in reports)


def test_a_high_rate_can_fail_the_norm_alone():
    whitened = np.linalg.qr(IRIS)[0] * len(IRIS) ** 0.5  # Every direction is a top eigenvector.
    report = jc.check_oja(whitened, learning_rate=0.05)
    assert failed(report) == {"norm"}
    assert list(report.causes) == ["rate too high"]


@pytest.mark.parametrize("rate", [0.02, 1.0, 1e300])
def test_an_overflow_fails_with_no_nan(rate):
    report = jc.check_oja(IRIS, learning_rate=rate)
    assert report.claims["norm"].measured == np.inf
    assert "blew up" in report.causes["rate too high"]
    assert np.isfinite(report.weights).all()
    assert not np.isnan(report.table()["measured"]).any()


@pytest.mark.parametrize(("sign", "failures"), [(2, {"jacobian"}), (-1, {"jacobian", "stable"})])
def test_a_wrong_rule_fails_the_stability_claim(sign, failures, monkeypatch, float64):
    class Wrong(jc.Oja):
        def change(self, weights, x):
            return sign * super().change(weights, x)

    monkeypatch.setattr(stability, "Oja", Wrong)
    assert failed(stability.examine(IRIS, steady_state.Eigenbasis(IRIS), 0)) == failures


@pytest.mark.parametrize(("second", "stable"), [(2, 2), (1.96, 1)])
def test_a_tie_is_judged_against_the_eigenspace(second, stable):
    report = jc.check_oja(np.diag(np.sqrt([2, second, 0.5, 0.1])))
    assert report
    assert report.steps[-1] == 20_000
    assert "top 2 eigenvalues are tied" in str(report)
    assert report.claims["stable"].measured == stable


@pytest.mark.parametrize(
    "X",
    [IRIS[:1], IRIS[:, :1], IRIS > 3, IRIS.astype(np.uint8), IRIS * 1e-100, IRIS * 1e100],
    ids=["one row", "one feature", "boolean", "bytes", "tiny", "huge"],
)
def test_odd_data_passes(X):
    assert jc.check_oja(X)


def test_784_features():
    X = np.random.default_rng(1).normal(size=(200, 784)) / np.arange(1, 785) ** 0.5
    report = jc.check_oja(X)
    assert report
    assert report.notes == ["claim 4 covers the first 200 of 784 eigenvectors."]


def test_stand_in_rows_give_the_same_jacobians_when_the_data_are_large(monkeypatch):
    whole = jc.check_oja(IRIS)
    monkeypatch.setattr(stability, "_MOST_WORK", 48)
    bounded = jc.check_oja(IRIS)
    assert bounded
    assert_allclose(bounded.growth, whole.growth[:3])


@pytest.mark.parametrize(
    "rate", [jc.linear(4e-5), optax.linear_schedule(4e-5, 0, 40_000), np.linspace(4e-5, 0, 40_000)]
)
def test_the_run_follows_the_flow_under_any_kind_of_schedule(rate):
    steps = None if isinstance(rate, np.ndarray) else 40_000
    report = jc.check_oja(IRIS, center=True, learning_rate=rate, steps=steps, seed=1)
    assert report.run.degrees[0] - report.run.degrees[-1] > 20
    assert_allclose(report.run.degrees, report.flow.degrees, atol=0.1)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.zeros((5, 3)), {}, "all zero"),
        (np.full((7, 3), 0.1), {"center": True}, "all rows are the same"),
        ([[1, 2], [np.nan, 3]], {"center": True}, "nan at row 1, column 0"),
        (IRIS * 1e-200, {}, "too small"),
        (IRIS * 1e200, {}, "too large"),
        (IRIS, {"steps": 0}, "steps must be"),
        (IRIS, {"learning_rate": -1}, "learning_rate must be"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        jc.check_oja(X, **options)


def test_the_check_leaves_the_data_and_the_precision_alone():
    X = IRIS.copy()
    jc.check_oja(X, center=True)
    assert (X == IRIS).all()
    assert not jax.config.jax_enable_x64


def test_the_figure_draws_the_run_and_the_theory_on_given_axes():
    report = jc.check_oja(IRIS, learning_rate=1.0)
    page, given = jc.plots.figure(1, 4)
    axes = jc.plots.oja_report(report, given)
    assert list(axes) == list(given)
    assert [ax.get_title()[-4:] for ax in axes] == ["FAIL", "FAIL", "FAIL", "pass"]
    assert_allclose([line.get_ydata() for line in axes[1].lines], [report.run[1], report.flow[1]])
    page.savefig(io.BytesIO())


def test_the_command_prints_and_writes_its_report(tmp_path, capsys):
    assert main(["oja", "iris", "--center", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert (
        printed == f"{jc.check_oja(IRIS, center=True)}\n" == (tmp_path / "report.txt").read_text()
    )
    assert list(pd.read_csv(tmp_path / "claims.csv").verdict) == ["pass"] * 6
    weights = pd.read_csv(tmp_path / "weights.csv")
    assert_allclose(weights.weight, weights.eigenvector, atol=0.001)
    assert (tmp_path / "oja.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--steps", "20"], "FAIL: too few steps"),
        (["--rate", "0.01"], "FAIL: rate too high"),
        (["--missing", "ignore"], "cannot ignore missing values"),
    ],
)
def test_the_command_fails_and_says_why(options, words, tmp_path, capsys):
    assert main(["oja", *options, "--out", str(tmp_path)]) == 1
    assert words in "".join(capsys.readouterr())
