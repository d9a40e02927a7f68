"""Seeded one-edit mistakes in other people's models, and how many of them are caught."""

from scripts.outside.mistakes.mistake import PROGRAM, Mistake, program_of
from scripts.outside.mistakes.seeding import mistakes_of

__all__ = ["PROGRAM", "Mistake", "mistakes_of", "program_of"]
