"""Reading code that a command gives to an interpreter, as `python -c` and `node -e` do.

`reading.py` walks a syntax tree and fills in `Actions`. Each language says in tables what its
standard library does, and whatever those leave out is unresolved.
"""
