"""Gives each incident its held jobs, and the commands that check it, stop the damage and recover from it."""
