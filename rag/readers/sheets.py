from istok.rag.readers.office.sheets import read as read
