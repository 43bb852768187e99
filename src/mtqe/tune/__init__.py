"""Search for diverse members with Ray Tune, and stack them."""
