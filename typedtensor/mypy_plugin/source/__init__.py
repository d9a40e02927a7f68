"""What a module's source says that its types do not, read from mypy's tree."""
