"""The equivalence harness."""
