"""Redraw every figure that needs no outside data, and write the gallery's page."""

import importlib
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results"
FIGURES = (
    "digits_sweep",
    "rules_by_size",
    "oja_convergence",
    "oja_stability",
    "oja_noise",
    "vector_quantization",
    "dead_units",
    "map_unfolding",
    "map_laws",
    "digits_map",
    "wine_map",
    "lvq_learning_curves",
    "lvq_window",
    "modern_lvq",
    "wine_relevances",
    "learned_schedule",
    "drifting_concept",
)
#: Figures whose scripts take the folder of the StatLog files.
OUTSIDE = ("statlog", "defaults")
#: Figures whose scripts need R's tables.
FROM_R = ("default_rates", "tuned_classifier", "class_scores", "supervised_maps")

#: Second figures.
ALSO = {"digits_sweep": "![digits_heat_map](digits_heat_map.png)\n\n"}

INTRODUCTION = """\
# Gallery

`make results` redraws, from fixed seeds, every figure that needs no outside data. Each script also
writes its numbers to a CSV file of the same name. The `speed_*.csv` files are from the
[benchmark](../docs/speed.md).
"""


def main():
    sections = [INTRODUCTION]
    for name in FIGURES + OUTSIDE + FROM_R:
        script = importlib.import_module(f"experiments.{name}")
        if name in FIGURES:
            print(name, flush=True)
            script.main()
        command = f"python -m experiments.{name}" + " FOLDER" * (name in OUTSIDE)
        sentence = script.__doc__.splitlines()[0]
        sections.append(
            f"## {name}\n\n{sentence}\n\n![{name}]({name}.png)\n\n{ALSO.get(name, '')}`{command}`\n"
        )
    (RESULTS / "README.md").write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
