"""Test errors on StatLog's Letter, Satimage and Shuttle, beside the published errors of LVQ.

Run it as `python -m experiments.statlog FOLDER`. docs/theory.md says what the folder holds.
"""

import argparse
from pathlib import Path

import pandas as pd

import jaxcomp as jc

#: For each set, our number of prototypes and StatLog's published test error for LVQ, in per cent.
SETS = {"letter": (520, 7.9), "satimage": (200, 10.5), "shuttle": (200, 0.44)}
STEPS, FOLDS, SEEDS = 300_000, 5, 5


def falling(*rates):
    return {f"{rate} to 0": jc.linear(rate) for rate in rates}


#: Each rule, and the settings to choose among. At epsilon 0, LVQ3 is LVQ2.1.
CANDIDATES = {
    "LVQ3": (
        jc.LVQ3(),
        {"learning_rate": falling(0.1, 0.3), "window": [0.05, 0.1, 0.3], "epsilon": [0.0, 0.1]},
    ),
    "RSLVQ": (
        jc.RSLVQ(),
        {"relative_rate": falling(0.1, 0.3), "relative_variance": [0.05, 0.15, 0.5]},
    ),
    "GMLVQ": (
        jc.GMLVQ(relative_rate=jc.linear(0.5), diagonal=True),
        {"metric_rate": falling(0.0003, 0.003), "steepness": [8.0, 16.0]},
    ),
}


def read(path):
    table = pd.read_csv(path)
    return table.drop(columns="class").to_numpy(float), table["class"].to_numpy(str)


def evaluate(train, test, units):
    """For each rule, choose settings by cross-validation on `train`, then score them on `test`."""
    options = {"units": units, "steps": STEPS, "checkpoints": 1, "curves": ["accuracy"]}
    for name, (rule, over) in CANDIDATES.items():
        best = jc.best(jc.sweep(rule, *train, over=over, folds=FOLDS, **options))
        chosen = {
            field: values[best[field]] if isinstance(values, dict) else best[field]
            for field, values in over.items()
        }
        final = jc.sweep(rule.replace(**chosen), *train, valid=test, seeds=SEEDS, **options)
        errors = 100 * (1 - final.accuracy.isel(step=-1))
        yield {
            "rule": name,
            "settings": "; ".join(f"{field} {best[field]}" for field in over),
            "validation_error": 100 * (1 - best["mean"]),
            "test_error": errors.mean().item(),
            "test_std": errors.std(ddof=1).item(),
        }


def draw(table, published, ax):
    colors = [jc.plots.COLORS[0] if chosen else "0.75" for chosen in table.chosen]
    names = [f"{row.rule}\n{row.test_error:.2f}" for row in table.itertuples()]
    bars = ax.bar(names, table.test_error, yerr=table.test_std, color=colors, capsize=3)
    line = ax.axhline(published, color="black", linestyle="--", linewidth=1)
    ax.set(ylabel="test error (%)", ylim=(0, 1.15 * max(published, table.test_error.max())))
    return bars[table.chosen.argmax()], line


def main(folder):
    data = {
        name: [read(folder / f"{name}_{part}.csv") for part in ("train", "test")] for name in SETS
    }
    page, panels = jc.plots.figure(1, len(SETS), panel=(3.4, 3.5))
    tables = {}
    for (name, (units, published)), ax in zip(SETS.items(), panels, strict=True):
        table = pd.DataFrame(evaluate(*data[name], units))
        table["chosen"] = table.index == table.validation_error.idxmin()
        tables[name] = table.assign(units=units, published_error=published).set_index("rule")
        handles = draw(table, published, ax)
        ax.set_title(f"{name.title()}, {units} prototypes")
    labels = "chosen by cross-validation", "StatLog's LVQ"
    page.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    page.savefig("results/statlog.png")
    pd.concat(tables, names=["set"]).to_csv("results/statlog.csv", float_format="%.4g")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME_train.csv and NAME_test.csv")
    main(parser.parse_args().folder)
