"""How well the models and the flags judge translations."""
