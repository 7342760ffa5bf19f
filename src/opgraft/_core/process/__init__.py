"""The process and its machine: settings, limits, locks, forks and interrupts."""
