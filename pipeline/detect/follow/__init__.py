"""Follows storms through time as incidents: their identity, their members and their end."""
