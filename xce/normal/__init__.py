"""Normal mode: take a controller's messages, decide, record and publish."""
