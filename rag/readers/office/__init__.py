"""Readers of Word, Excel, PowerPoint, OpenDocument and RTF files."""
