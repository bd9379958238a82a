"""Linear heads on a frozen model's hidden states and on sentence embeddings. All of it is NumPy."""
