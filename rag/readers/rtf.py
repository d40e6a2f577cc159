from istok.rag.readers.office.rtf import read as read
