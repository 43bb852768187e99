"""Reports: each is one HTML file, with no script and nothing to fetch."""
