"""Who is who: the machine behind an address, the name behind a peer, and what is known of that peer."""
