"""Each module asks one question and prints its tables."""
