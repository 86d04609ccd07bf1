"""The story of one job, and of a DAG, as typed data."""
