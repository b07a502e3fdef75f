"""One `Analysis` subclass for each mode: its defaults, its model and its headline."""
