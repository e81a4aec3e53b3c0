"""Values as text, in both directions."""
