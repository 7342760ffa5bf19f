"""What `module`, `model` and `callback` share. `model` gives it its public names."""
