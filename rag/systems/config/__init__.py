"""Facts from configuration: deployments, API descriptions, settings and build files."""
