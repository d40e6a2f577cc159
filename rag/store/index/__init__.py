"""What is derived from the chunks: keywords, vectors, the vocabulary and the map's facts."""
