"""Rules for Fourier transforms and windows."""
