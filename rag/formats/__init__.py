"""Choosing the reader for a file, and running it within limits of time and memory."""
