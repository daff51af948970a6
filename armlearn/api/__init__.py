"""`Run` and the public functions: a thin face over the jobs below."""
