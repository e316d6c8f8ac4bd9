"""Where each task stands, and which one is built next."""
