"""Everything about a table's columns, under one name: making them, reading them and finding their roles."""

from calibrant.data.cells import column, has_column, lists, texts
from calibrant.data.frames import as_table
from calibrant.data.roles import find_label, find_options, find_texts

__all__ = ["as_table", "column", "find_label", "find_options", "find_texts", "has_column", "lists", "texts"]
