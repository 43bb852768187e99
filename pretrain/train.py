"""`mtqe pretrain` as a script, for torchrun or the deepspeed launcher to start on every rank.

torchrun --nproc-per-node 8 pretrain/train.py RECIPE --out DIR [KEY=VALUE ...]
"""

import sys

from mtqe.cli import main

if __name__ == "__main__":
    # The deepspeed launcher adds --local_rank, which is in the environment too.
    main(["pretrain", *(word for word in sys.argv[1:] if not word.startswith("--local_rank="))])
