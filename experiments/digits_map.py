"""An untuned 20 x 20 hexagonal map sorts handwritten digits into regions without their labels."""

import pandas as pd
from sklearn.datasets import load_digits

import jaxcomp as jc


def main():
    X, y = load_digits(return_X_y=True)
    grid = jc.Grid.hexagonal(20, 20)
    runs = {rule.__name__: jc.train(rule(grid), X, seed=0) for rule in (jc.SOM, jc.BatchSOM)}
    numbers = [
        {
            "rule": name,
            "steps": int(run.state.step),
            "quantization_error": jc.metrics.quantization_error(run, X),
            "topographic_error": jc.metrics.topographic_error(run, X),
        }
        for name, run in runs.items()
    ]
    pd.DataFrame(numbers).round(4).to_csv("results/digits_map.csv", index=False)

    run = runs["SOM"]
    page, panels = jc.plots.figure(2, 2, panel=(4.8, 4.0))
    jc.plots.prototype_images(run, ax=panels[0, 0]).set_title("Prototypes")
    jc.plots.label_map(run, X, y, ax=panels[0, 1]).set_title("Commonest digit (pale: no hits)")
    jc.plots.u_matrix(run, ax=panels[1, 0]).set_title("U-matrix")
    jc.plots.hits(run, X, ax=panels[1, 1]).set_title("Hits")
    page.savefig("results/digits_map.png")


if __name__ == "__main__":
    main()
