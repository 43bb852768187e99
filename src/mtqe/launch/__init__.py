"""Launching: training ranks on one or more machines, and connections to Ray."""

import gc

# Nodes, ranks and trials are processes that start here, and not in `cli.main`, which does the same.
# By default, collecting garbage takes a fifth of the time of importing torch.
gc.set_threshold(100_000)
