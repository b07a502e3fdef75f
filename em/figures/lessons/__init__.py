"""The animations of the Start and Learn pages. Every number in them comes from a live fit."""
