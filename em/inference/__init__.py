"""From a fit to conclusions: how many groups, how sure, and what belongs in the gaps."""
