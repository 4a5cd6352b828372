"""Who may use the gateway: its keys, and the guard that stands before the routes."""
