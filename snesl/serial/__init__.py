"""Lowers a recursive function a second time, as plain loops that one CPU thread runs to the end.

Before:  function f(v) = if #v <= 1 then v else tab(f([x : x in v | x < p]) ++ …)
After:   f(start, length, address):
           if length > 1: w = allocate(length); for i < length: w[n] = x; n += x < p
                          r = f(0, n, w); …
           free all but what the result names

Deep in a recursion the rows are many and tiny, and the flat version spends its time on their
bookkeeping. So the host first offers each batch to this version. It gives up on a call that is too
large, takes too long or fails a check, and only those calls go through the flat version. That keeps
load balanced, and reports errors. It declines a function that sorts, cuts sequences into parts,
sums `f32` by index, or would take over 2,000 statements.
"""

from snesl.serial.kernels import serial_kernel, with_serial_steps

__all__ = ["serial_kernel", "with_serial_steps"]
