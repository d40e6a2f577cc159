"""The REST routes behind the page: chats, files, the map and the gaps."""
