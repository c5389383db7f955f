"""Class-imbalance methods."""
