"""Routines: programs of loops, branches and writes in place, for what a graph would have to unroll.

    builder, lowering  ->  optimize  ->  reverse  ->  optimize  ->  expansion  ->  a back end

A routine is `statements` over `expressions`. To a graph and to the tape it is a single op, whose
gradient is another routine.
"""
