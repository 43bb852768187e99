"""Ensembles: from the members' dev predictions to their weights and a new model folder."""
