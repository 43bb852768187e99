"""The training loop that both stages share, with its engines, optimizer and checkpoints."""
