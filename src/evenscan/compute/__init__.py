"""Device, precision, seeds, checkpoints, and jobs that run here or on Ray."""
