"""The base of all layers and models."""

from typedtensor.nn import Module as Module
