"""From a task and a table to prompts: templates, label words, shots and truncation."""
