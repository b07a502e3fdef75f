"""Model files and project files."""
