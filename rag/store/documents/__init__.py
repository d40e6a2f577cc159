"""Sources and their documents, as a sync writes them."""
