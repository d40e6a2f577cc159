"""The PDF reader."""

from istok.rag.readers.pdf.reader import read as read
