"""Objections: goalward's own reasons to send a candidate back, and the builder's disputes of them."""
