"""The scheduler, the queues that it joins nodes with, and the words of a launch."""
