"""A module for each kind of file. Each turns one into pieces, which `mtqe.data.reader` streams."""
