"""The scheduling core. It has no I/O, clock, threads, module state or notion of mode."""
