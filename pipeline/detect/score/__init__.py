"""Finds the cheapest explanation of the failures around one period, and the storms in it."""
