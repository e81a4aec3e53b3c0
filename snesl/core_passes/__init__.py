"""Rewrites of core, and what is known of its functions, ahead of flattening."""
