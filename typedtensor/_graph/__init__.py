"""Nodes, the backward walk and the grad modes. Knows no op."""
