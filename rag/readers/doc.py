from istok.rag.readers.office.doc import read as read
