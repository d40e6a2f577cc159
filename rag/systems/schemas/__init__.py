"""Facts from the languages that describe data: SQL and Protocol Buffers."""
