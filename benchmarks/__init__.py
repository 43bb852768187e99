"""The scripts that measure mtqe. Run each from the checkout's root, with `python -m`."""
