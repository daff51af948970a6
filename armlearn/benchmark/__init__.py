"""`compare`: sweeps over models, strategies and seeds."""
