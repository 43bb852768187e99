"""Draw the README's plot from the table "Quality against speed" of docs/benchmarks.md.

python -m benchmarks.speed.quality_against_speed
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

DOCS = Path(__file__).parents[2] / "docs"


def read_table() -> list[list[str]]:
    section = (DOCS / "benchmarks.md").read_text().split("## Quality against speed")[1]
    lines = [line for line in section.split("\n## ")[0].splitlines() if line.startswith("| ")]
    return [[cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in lines]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    (_, speed, *metrics), *systems = read_table()
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for column, (axes, metric) in enumerate(zip(figure.subplots(1, 2), metrics, strict=True)):
        for name, rate, *values in (system for system in systems if system[2 + column]):
            point, is_ours = (float(rate), float(values[column])), name.startswith("builtin:")
            axes.plot(*point, "o", color="#2563c9" if is_ours else "#8a93a3", markersize=8)
            axes.annotate(name, point, xytext=(0, 8), textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel=f"{speed} on 2 CPU cores", title=metric)
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.margins(0.2, 0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#dde1e8")
    figure.savefig(DOCS / "quality-speed.png", dpi=110)


if __name__ == "__main__":
    main()
