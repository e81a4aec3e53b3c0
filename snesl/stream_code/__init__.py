"""Stream code: its nodes, how they are built and moved, and its checker and printer."""
