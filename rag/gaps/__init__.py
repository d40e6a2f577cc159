"""What the base lacks: refused and badly rated questions, grouped by meaning."""
