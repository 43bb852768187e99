"""Draw the README's plot, from the figures in the docs' tables.

python -m benchmarks.speed.quality_against_speed
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

DOCS = Path(__file__).parents[2] / "docs"
COMETKIWI_AUC = 0.740  # As published.
SPEED_ROWS = {"TransQuest": "transquest", "CometKiwi": "unbabel-comet"}


def read_cell(page: str, row: str, column: str) -> float:
    """The number in a page's first table with that column and a row whose name starts so."""
    for block in (DOCS / page).read_text().split("\n\n"):
        lines = [line.split("|")[1:-1] for line in block.splitlines()]
        table = [[cell.strip(" `*") for cell in line] for line in lines]
        for cells in table[1:]:
            if column in table[0] and cells[0].startswith(row):
                return float(cells[table[0].index(column)])
    raise LookupError(f"{page} has no table with the row {row} and the column {column}.")


def built_in_models(row: str) -> dict[str, float]:
    names = "large-1", "small-1"
    return {f"builtin:{name}": read_cell("builtin.md", row, name) for name in names}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    pearson = built_in_models("Test: MLQE-PE")
    pearson["TransQuest"] = read_cell("results.md", "Mean", "TransQuest Mono")
    auc = built_in_models("Dev: WMT21 critical errors")
    auc["CometKiwi"] = COMETKIWI_AUC
    panels = {"MLQE-PE test, mean Pearson": pearson, "WMT21 critical errors, mean AUC": auc}
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (title, qualities) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, quality in qualities.items():
            point = read_cell("benchmarks.md", SPEED_ROWS.get(name, name), "Pairs/s"), quality
            colour = "#2563c9" if name.startswith("builtin:") else "#8a93a3"
            axes.plot(*point, "o", color=colour, markersize=8)
            axes.annotate(name, point, xytext=(0, 8), textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel="Pairs/s on 2 CPU cores with VNNI (Zen 5)", title=title)
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.margins(0.2, 0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#dde1e8")
    figure.savefig(DOCS / "quality-speed.png", dpi=110)


if __name__ == "__main__":
    main()
