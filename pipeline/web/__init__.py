"""The pages: live from a store, or as one file. Both come from the same queries and templates."""
