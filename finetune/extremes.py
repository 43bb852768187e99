"""Print the best and the worst translations in the JSON Lines that `mtqe score` wrote."""

import json
import sys
from pathlib import Path

SHOWN = 3

with Path(sys.argv[1]).open(encoding="utf-8") as file:
    rows = sorted(map(json.loads, file), key=lambda row: row["score"])
for title, chosen in (("Best", rows[:SHOWN]), ("Worst", rows[-SHOWN:])):
    print(f"\n{title} translations, by estimated HTER (the share of words that need an edit):")
    for row in chosen:
        print(f"  {row['score']:.2f}  {row['src']}\n        {row['mt']}")
