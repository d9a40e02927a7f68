"""Models of what the analysis does not read: builtins, the standard library, and our ops."""
