"""One reader a format: from a file's bytes to chunks."""
