"""The embedder and the reranker: small local models in int8, with no PyTorch."""
