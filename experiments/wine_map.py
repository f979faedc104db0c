"""Six readings of one map of wines: its codes, rows, classes, clusters, means and mistakes."""

import pandas as pd
from sklearn.model_selection import cross_val_predict

import jaxcomp as jc


def main():
    wine = jc.io.read_table("wine")
    X, y = wine.frame, wine.y
    som = jc.estimators.SelfOrganizingMap(5, 6, n_clusters=3, standardize=True, random_state=0).fit(
        X
    )
    predicted = cross_val_predict(jc.estimators.MapClassifier(5, 6, random_state=0), X, y)
    pd.crosstab(pd.Series(y, name="true"), predicted).to_csv("results/wine_map.csv")

    page, (top, bottom) = jc.plots.figure(2, 3, panel=(4.6, 3.1))
    jc.plots.codes(som, features=[0, 6, 9, 12], ax=top[0]).set_title("codes")
    jc.plots.placed_rows(som, X, y, top[1]).set_title("placed_rows")
    jc.plots.class_shares(som, X, y, top[2]).set_title("class_shares")
    jc.plots.clusters(som, ax=bottom[0]).set_title("clusters")
    jc.plots.unit_means(som, X, X["proline"], ax=bottom[1]).set_title("unit_means, cluster_borders")
    jc.plots.cluster_borders(som, ax=bottom[1])
    jc.plots.confusion(y, predicted, bottom[2]).set_title("confusion, of a MapClassifier")
    page.savefig("results/wine_map.png")


if __name__ == "__main__":
    main()
