"""The schedulers that properties run against."""
