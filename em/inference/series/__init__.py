"""Choosing between hidden states and what a series can do without them."""
