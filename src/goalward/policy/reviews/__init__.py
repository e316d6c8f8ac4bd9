"""Reviews, their findings, and the judge."""
