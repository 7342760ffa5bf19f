"""Other frameworks' model files as symbols."""
