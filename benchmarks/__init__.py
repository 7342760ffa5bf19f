"""Measures opgraft beside its peers. `python -m benchmarks --help` lists the parts.

To profile one case, from the repository's root:

    from benchmarks.catalogue import build

    step = build("resnet18_train").step
"""
