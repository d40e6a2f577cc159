"""From evidence to an answer: quoting, checking a model's claims, and writing the citations."""
