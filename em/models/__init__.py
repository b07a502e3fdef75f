"""One module per model, and the distributions and kernel that they share."""
