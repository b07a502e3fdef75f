"""Files to tables: decode bytes to a grid of cells, locate the table, and parse its columns."""
