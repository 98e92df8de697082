"""From a failed check to a minimal case, its files and its report."""
