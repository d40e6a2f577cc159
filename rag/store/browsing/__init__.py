"""Reading the stored files within a caller's limit."""
