"""The REST routes behind the page: chats, files and the map."""
