"""Datasets of images."""

from typedtensor.vision.datasets._folders import ImageFolder, UnlabeledImages
from typedtensor.vision.datasets._mnist import MNIST, FashionMNIST

__all__ = ["MNIST", "FashionMNIST", "ImageFolder", "UnlabeledImages"]
