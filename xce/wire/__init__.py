"""Controller messages and recordings as checksummed Cap'n Proto frames."""
