"""The fixed benchmark: its protocol, the card that it writes, and the table that cards merge into."""
