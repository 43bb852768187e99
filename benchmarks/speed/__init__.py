"""The speed and memory of scoring and training on one machine, against other tools."""
