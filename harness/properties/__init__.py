"""What must hold of a pair of targets. Each property is a module with `check(trial)`."""
