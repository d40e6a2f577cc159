"""Answers that no model has written, made of quotations."""
