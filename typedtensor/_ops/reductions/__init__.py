"""The ops that reduce, scan or sort along dims."""
