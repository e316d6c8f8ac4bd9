"""`probe github`: whether GitHub's checks succeeded for this very commit. It only reads."""
