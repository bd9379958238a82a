"""Tables, their labels, and the task and scores files."""
