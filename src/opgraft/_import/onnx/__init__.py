"""ONNX files as symbols.

model     a file's inputs, outputs and parameters
graphs    walking nodes, subgraphs and functions
table     the rules by operator, and a node as the arguments of its rule
rules/    each operator in terms of ours, by family
flow      choices and scans
tensors   what rules compute with: a symbol's output, and what is known of it
lengths   numbers that follow the shapes of the inputs
stored    arrays in the file, or beside it
"""
