"""The command `mtqe-light`. It runs the copy of `mtqe` that is installed in this folder."""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parent))
    from mtqe import cli

    cli.main()
