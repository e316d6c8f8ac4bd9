"""Sorting the files of a change into the protected, the product and the unknown."""
