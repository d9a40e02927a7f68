"""The products of matrices and vectors."""
