from istok.rag.readers.office.slides import read as read
