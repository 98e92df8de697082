"""Building named tuples on hot paths."""

quickly = tuple.__new__
"""`quickly(Share, (tasks, resources, hosts))` is twice as fast as `Share(...)`. No defaults."""
