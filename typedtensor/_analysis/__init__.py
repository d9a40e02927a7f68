"""Follows Python source over the rules, without running it. It imports neither numpy nor mypy."""
