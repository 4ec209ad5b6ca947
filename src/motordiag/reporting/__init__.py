"""Reports: one reader, and their HTML page, Markdown tables and comparison."""
