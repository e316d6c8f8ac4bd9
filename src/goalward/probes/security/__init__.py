"""`probe security`: a scanner's findings, of which only the new ones block."""
