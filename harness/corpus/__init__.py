"""Recordings and shrunk failures that are kept, with an index of why and what to expect."""
