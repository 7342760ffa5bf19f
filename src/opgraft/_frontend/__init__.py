"""What users hold and call: arrays, symbols, and the table of operators that both share."""
