"""Exact tools over the stored, masked text: grep, read, outline, symbol, map and history."""
