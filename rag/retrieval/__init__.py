"""From a question to evidence. Start at `evidence.py`."""
