"""Sizes that may be symbolic or unknown, and what can be said of them."""
