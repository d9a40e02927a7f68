"""Layers that hold others."""

from typedtensor.nn import ModuleDict as ModuleDict
from typedtensor.nn import ModuleList as ModuleList
from typedtensor.nn import ParameterDict as ParameterDict
from typedtensor.nn import ParameterList as ParameterList
from typedtensor.nn import Sequential as Sequential
