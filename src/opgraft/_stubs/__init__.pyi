"""What editors and type checkers know of the operators. Nothing here exists at run time.

`tests/stubs` writes each file that says so, here and in the public packages.
"""
