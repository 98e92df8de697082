"""The reference controller, which plays a workload against any scheduler."""
