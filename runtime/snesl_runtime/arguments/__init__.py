"""Makes checked columns and batches of the values that a caller passes."""
