"""What `make docs` adds to MkDocs and mkdocstrings."""
