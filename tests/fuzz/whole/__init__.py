"""Random Python functions with loops, branches, views and writes, judged by running them."""
