"""Puts an incident into words and figures."""
