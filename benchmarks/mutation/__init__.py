"""Mutation testing of the core and the drivers, with generated workloads as the only tests."""
