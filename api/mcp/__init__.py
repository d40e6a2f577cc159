"""The Model Context Protocol, for editors and coding assistants."""
