"""The facts that one source file states, read from its syntax tree."""
