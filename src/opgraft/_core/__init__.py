"""Arrays, operators, the tape and dispatch: everything that eager execution needs."""
