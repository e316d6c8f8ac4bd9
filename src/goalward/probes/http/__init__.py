"""`probe http`: one request, and what its answer must hold."""
