"""`probe browser`: steps in a real Chromium. Only `steps` can be imported without the `browser` extra."""
