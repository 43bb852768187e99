"""Sweeps: search for diverse ensemble members with Ray Tune, and stack them."""
