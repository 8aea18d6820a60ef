"""Published studies: what they claim, and whether our runs reproduce it."""
