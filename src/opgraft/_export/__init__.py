"""Models as files that other programs read, a folder for each format."""
