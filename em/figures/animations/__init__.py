"""One animation for each model."""
