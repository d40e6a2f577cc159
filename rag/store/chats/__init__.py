"""Chats, their ratings and gaps, and what is taken back out of them."""
