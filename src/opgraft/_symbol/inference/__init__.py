"""Finding the shapes, dtypes and storage types that a symbol implies."""
