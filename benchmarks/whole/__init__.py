"""Programs that are timed as whole processes, from their first import on."""
