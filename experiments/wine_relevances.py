"""GMLVQ finds which measurements tell three wines apart, and a plane that separates them."""

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import jaxcomp as jc


def main():
    wine = load_wine()
    X, y = scale(wine.data), [f"cultivar {code + 1}" for code in wine.target]
    run = jc.train(jc.GMLVQ(), X, y, units=3, seed=0)
    numbers = pd.DataFrame({"feature": wine.feature_names, "relevance": jc.metrics.relevances(run)})
    numbers.to_csv("results/wine_relevances.csv", index=False, float_format="%.4f")

    page, (left, right) = jc.plots.figure(1, 2, panel=(5.2, 3.6))
    jc.plots.relevances(run, wine.feature_names, ax=left).set_title("Standardised features")
    jc.plots.projection(run, X, y, ax=right).set_title("Training rows and prototypes")
    page.savefig("results/wine_relevances.png")


if __name__ == "__main__":
    main()
