"""`mtqe tune` as a script, for a Ray job.

ray job submit --working-dir . -- python tune/sweep.py RECIPE --out DIR [KEY=VALUE ...]
"""

import sys

from mtqe.cli import main

main(["tune", *sys.argv[1:]])
