"""From a static region to loops, for any device."""
