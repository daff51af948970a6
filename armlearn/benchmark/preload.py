"""Importing this readies a process to run trials, or to fork those that do."""

import gc
import signal

# Ctrl-C reaches every process, and is the parent's to handle.
signal.signal(signal.SIGINT, signal.SIG_IGN)
# Searching the libraries' objects for garbage would take a second.
gc.set_threshold(100_000)
import armlearn.benchmark.sweep  # noqa: E402, F401

gc.freeze()
