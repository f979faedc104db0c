"""Four LVQ rules by prototypes and training rows, on three tables, with one sweep for each."""

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import RepeatedStratifiedKFold

import jaxcomp as jc

RULES = [jc.LVQ1(), jc.LVQ3(), jc.GLVQ(), jc.GMLVQ()]
FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
JOB = {"folds": FOLDS, "standardize": True, "steps": 3000, "checkpoints": 1, "curves": "accuracy"}
TABLES = {
    "wine": (load_wine(return_X_y=True), {"units": [3, 6, 12], "rows": [18, 35, 70, 140]}),
    "cancer": (load_breast_cancer(return_X_y=True), {"units": [2, 4, 8], "rows": [25, 100, 450]}),
    "digits": (load_digits(return_X_y=True), {"units": [10, 20, 40], "rows": [100, 400, 1400]}),
}


def main():
    studies = {name: jc.sweep(RULES, *Xy, over=over, **JOB) for name, (Xy, over) in TABLES.items()}

    page, panels = jc.plots.figure(3, 4, panel=(3.3, 2.9), width_ratios=[1, 1, 1, 0.9])
    for (name, results), row in zip(studies.items(), panels, strict=True):
        for units, ax in zip(results["units"].values, row, strict=False):
            jc.plots.against(results.sel(units=units), "rows", ax=ax)
            ax.set(title=f"{name}, {units} prototypes", ylabel="held-out accuracy")
            ax.sharey(row[0])
            if ax is not panels[0, 0]:
                ax.get_legend().remove()
        row[0].autoscale(axis="y")
        jc.plots.intervals(jc.compare(results.isel(rows=-1)), row[3])
        row[3].set_title(f"{results['rows'].values[-1]} rows")
    page.savefig("results/rules_by_size.png")
    numbers = pd.concat({name: jc.compare(one) for name, one in studies.items()}, names=["table"])
    numbers.droplevel(1).to_csv("results/rules_by_size.csv", float_format="%.4f")


if __name__ == "__main__":
    main()
