"""Applications' resource files, whose translations are paired with a base language by key."""
