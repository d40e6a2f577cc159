"""Cutting a document's lines into chunks that follow its structure."""
