"""Adding and syncing sources from the service."""
