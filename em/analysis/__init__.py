"""From a table to an answer. Every default decision is made here; see `pipeline.run_analysis`."""
