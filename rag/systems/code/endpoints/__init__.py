"""The HTTP endpoints that a source file declares."""
