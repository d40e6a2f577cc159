"""The check of a model's text against the chunks that it cites."""
