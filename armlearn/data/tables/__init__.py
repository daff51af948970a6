"""Tables in and out: one reader for files as people save them, and one writer."""
