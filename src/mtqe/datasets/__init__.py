"""Finding and reading data: the catalogue of public sets, downloads, and the reader of DATA."""
