"""Other libraries' data as it lies in memory, from which any rows can be read as a column.

`forms` has the few layouts that they all share, and a module for each library describes its data in
those terms. So types, nulls and names have one set of rules, and nothing that a type does not name
is touched.
"""
