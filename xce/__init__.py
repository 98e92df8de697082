"""The XCE batch scheduler: one core, and a live and a replay driver around it."""
