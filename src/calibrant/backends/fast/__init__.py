"""The fast path: the same model and the same scores as the plain one, with less work.

Inputs are packed into one sequence without padding, and attention is replaced through transformers' attention
interface, so that every position sees exactly what it would see alone. No architecture is copied here.
"""

from calibrant.backends.fast.engine import FastEngine
from calibrant.backends.fast.families import is_served

__all__ = ["FastEngine", "is_served"]
