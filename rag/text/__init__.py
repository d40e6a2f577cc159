"""Text as Istok compares it: terms, sentences, transliteration and language."""
