"""A readable account of how a trace is compiled."""


def report(*args: object) -> str:
    raise NotImplementedError
