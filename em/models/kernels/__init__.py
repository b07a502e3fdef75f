"""The E-step machinery that models share: row blocks, matrix products and recursions."""
