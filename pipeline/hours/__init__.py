"""Where a period's hours went: `query` sums up the view `hours`, `words` and `markdown` say it."""
