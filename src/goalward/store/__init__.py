"""What is kept on disk: a goal's journal and plan file, and the user's settings."""
