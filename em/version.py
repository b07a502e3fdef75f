"""The release number, for the package, saved models and reports."""

__version__ = "2.0.0"
