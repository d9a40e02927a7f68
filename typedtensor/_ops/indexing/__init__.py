"""The ops that read and write at indices."""
