from istok.rag.readers.office.docx import read as read
