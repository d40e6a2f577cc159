from istok.rag.readers.office.odt import read as read
