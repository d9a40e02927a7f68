"""Layers that move or sample the elements of images and their like."""
