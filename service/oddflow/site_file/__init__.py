"""What the user says of their site in advance: its networks, its hosts' roles, and what is good or bad."""
