"""Gives the folds over a row's short ranges a version as plain loops in one thread.

Before:  i     = reduce(counted(rows, n), best, xs)
         total = reduce(counted(rows, m), add, ys(i))
After:   quick, gave_up = call(both_loops_with_a_budget, n, m, …)
         slow           = the two folds, for the rows of flagged(gave_up)
         total          = join(gave_up, slow, quick)

Only rows that would pass the budget take the flat version, so load stays balanced. Small constant
lengths need no flat version, and the smallest no loop. Nor does a fold or a deposit of the states
of `iterate` or `accumulate`. A fold whose elements come from a queue is left as it is.
"""

from snesl.stream_passes.in_thread.choosing import add_in_thread_versions

__all__ = ["add_in_thread_versions"]
