"""Markdown tables, printed a row at a time so that a long run shows its progress."""


class Table:
    def __init__(self, title, *columns):
        self._head = f"\n## {title}\n\n| {' | '.join(columns)} |\n|---|"
        self._head += "---:|" * (len(columns) - 1) + "\n"

    def add(self, name, *cells):
        print(f"{self._head}| {' | '.join([name, *cells])} |", flush=True)
        self._head = ""


def figure(value, scale=1, unit=""):
    """To three digits, or a dash for what was not measured."""
    return "-" if value is None else f"{float(f'{value * scale:.3g}'):g}{unit}"


def ratio(numerator, denominator):
    return None if numerator is None or not denominator else numerator / denominator
