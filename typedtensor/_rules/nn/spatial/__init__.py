"""Rules for the layers that move or sample the elements of images and their like."""
