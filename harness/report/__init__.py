"""A failure as text, JSON, saved files and a page."""
