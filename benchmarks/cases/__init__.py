"""The work that is measured, written for each framework."""
