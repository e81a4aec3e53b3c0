"""Takes a result out of its queues, into host memory or a GPU's."""
