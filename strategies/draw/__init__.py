"""Drawing each part of a workload from a source of choices."""
