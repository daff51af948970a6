"""Installations unlike a developer's: read-only, or on Windows."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import caching

from armlearn.cli import main
from armlearn.compiled import kernel
from tests.rig.files import NAMES, RIGS


def test_a_kernel_runs_where_no_folder_can_hold_its_cache(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    double = kernel(lambda value: 2 * value)
    assert double(21) == 42
    assert double.stats.cache_path is None


def test_a_table_piped_on_windows_keeps_its_names(tmp_path, monkeypatch):
    poses = tmp_path / "poses.csv"
    poses.write_text("ID,J1 (rad),J2 (rad)\n点α,0.5,1.5\n", "utf-8")
    run = Path(__file__).parent / "fixtures" / "format-1" / "loess"
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", pipe)
    with pytest.raises(SystemExit):
        main(["predict", str(run), str(poses)])
    assert "点α," in pipe.buffer.getvalue().decode()


# pyserial and filelock choose their back ends on import, and have others for Windows.
WITHOUT_POSIX = """
import os, select, signal, sys
import filelock, serial.tools.list_ports

sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]))
del os.openpty, os.ttyname, os.set_blocking, os.fork, os.mkfifo, select.poll
select.select = None  # it takes only sockets there
del signal.SIGALRM, signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE, signal.setitimer

from armlearn.cli import main

*rigs, out = sys.argv[1:]
commands = [["check", rig] for rig in rigs] + [["learn", rigs[-1], "--budget", "3", "--out", out]]
for command in commands:
    try:
        main([*command, "--emulate"])
    except SystemExit as end:
        assert not end.code, command
"""


def test_emulating_needs_nothing_that_windows_lacks(tmp_path):
    rigs = [RIGS / f"{name}.toml" for name in NAMES]
    program = [sys.executable, "-c", WITHOUT_POSIX, *rigs, tmp_path / "run"]
    result = subprocess.run(program, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("The rig is ready") == len(rigs)
    assert "Report:" in result.stderr
