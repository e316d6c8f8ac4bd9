"""The outcomes of checks: which are needed, which are believed, and what they prove about a tree."""
