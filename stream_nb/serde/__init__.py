"""From the bytes of records to messages."""
