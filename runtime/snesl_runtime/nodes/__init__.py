"""What the scheduler fires: kernels, sorts, loops, calls and the feeds of arguments."""
