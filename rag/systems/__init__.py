"""The map of a team's systems: typed facts that parsers read from code and configuration."""
