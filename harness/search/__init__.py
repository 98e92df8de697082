"""Looking for failures among generated workloads."""
