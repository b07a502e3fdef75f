"""The steps of the Sequences mode: rows in order, the choice of a model, and its description."""
