"""Rules for products of matrices and vectors."""
