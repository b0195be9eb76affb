"""Named protocols, the sweeps that run them, and the public data that they need."""
