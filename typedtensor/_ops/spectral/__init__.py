"""Fourier transforms and windows. `typedtensor.fft` builds on these."""
