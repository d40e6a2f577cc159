"""The check of a model's text. Start with `checking.py`."""
