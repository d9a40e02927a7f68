"""Rules for ops that read and write at indices."""
