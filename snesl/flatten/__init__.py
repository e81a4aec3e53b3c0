"""Core to stream code: a rule for each construct. `entry.flatten` is the way in."""
