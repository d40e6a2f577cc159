"""The one step that reads a message: what kind it is, what to search for, and where."""
