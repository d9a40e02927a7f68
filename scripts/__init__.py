"""Tools for working on typedtensor. They are not installed."""
