import csv
import subprocess
import sys
import threading
import time
import types

import numpy as np
import psutil
import pytest

from armlearn.benchmark.own_code import require_fresh
from armlearn.errors import InputError
from tests.problems import ARM2D_SPACE, arm2d_measure, planar_tip

SMALL = ("compare", "--model", "loess", "--strategy", "variance,random", "--budget", 50)


def results(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


def assert_same_results(folder, other):
    """Numba 0.61 rounds a kernel that it has just compiled unlike one from its cache."""
    for row, twin in zip(results(folder), results(other), strict=True):
        for name in ("mse", "estimated_variance"):
            assert float(row.pop(name)) == pytest.approx(float(twin.pop(name)), rel=1e-9)
        assert row == twin


def test_it_prints_a_table_and_writes_each_seeds_curve(command, tmp_path):
    done = command(*SMALL, "--model", "mixture", "--seeds", 3, "--jobs", 1, "--out", tmp_path)
    header, first, *others = (line.split() for line in done.out.splitlines())
    assert (header[:2], first[:2], len(others)) == (["model", "strategy"], ["loess", "variance"], 3)
    at_50 = [float(row["mse"]) for row in results(tmp_path) if row["measurements"] == "50"]
    assert len(set(at_50)) == 12
    assert float(first[3]) == pytest.approx(np.mean(at_50[:3]), rel=0.01)
    assert float(first[4]) < 0.7
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_without_its_ledger_is_known_by_its_files(command, tmp_path):
    """That is how release 0.1.0 left it."""
    arguments = ("compare", "--model", "loess", "--seeds", 1, "--budget", 6, "--jobs", 1)
    assert command(*arguments, "--out", tmp_path).status == 0
    (tmp_path / ".compare.sha256").unlink()
    assert command(*arguments, "--seed", 1, "--out", tmp_path).status == 0
    assert len(list(tmp_path.glob("earlier/*"))) == 3


def test_two_processes_give_the_numbers_of_one(command, tmp_path):
    for jobs in (1, 2):
        assert (
            command(*SMALL, "--seeds", 3, "--jobs", jobs, "--out", tmp_path / str(jobs)).status == 0
        )
    assert len(results(tmp_path / "2")) > 6
    assert_same_results(tmp_path / "2", tmp_path / "1")


def test_a_measured_table_is_replayed_as_the_pool(command, tmp_path):
    rng = np.random.default_rng(0)
    poses = rng.uniform(*ARM2D_SPACE.T, (300, 2))
    table = tmp_path / "table.csv"
    rows = np.hstack([poses, arm2d_measure(poses, rng)])
    np.savetxt(table, rows, delimiter=",", header="q1 (rad),q2 (rad),x (m),y (m)", comments="")
    arguments = (*SMALL, "--pool", table, "--seeds", 3, "--jobs", 1, "--out", tmp_path / "out")
    active, random = command(*arguments, "--json").json()["results"]
    assert active["mse"][0] == random["mse"][0]
    assert active["mse"][-1] < random["mse"][-1]
    assert "225 rows left" in command(*arguments, "--budget", 226).err


def test_a_pool_keeps_its_setups_and_approaches(command, tmp_path):
    """The sensor moves by 0.3 m halfway, and each joint has 0.02 rad of play."""
    rng = np.random.default_rng(0)
    poses, signs = rng.uniform(*ARM2D_SPACE.T, (80, 2)), rng.choice([-1, 1], (80, 2))
    setups = np.arange(80)[:, None] // 40
    tips = rng.normal(planar_tip(poses - 0.01 * signs) + 0.3 * setups, 1e-4)
    header = "q1 (rad),q2 (rad),x (m),y (m),approach_q1,approach_q2,setup"
    table = tmp_path / "table.csv"
    np.savetxt(
        table, np.hstack([poses, tips, signs, setups]), "%g", ",", header=header, comments=""
    )
    arguments = ("compare", "--pool", table, "--strategy", "random", "--seeds", 1, "--budget", 24)
    arguments += ("--out", tmp_path / "out")
    (result,) = command(*arguments, "--json").json()["results"]
    assert np.sqrt(result["mse"][-1]) < 0.001
    assert "only --model chain" in command(*arguments, "--model", "loess").err
    assert "--budget of 10" in command(*arguments, "--budget", 9).err


def test_no_worker_is_left_when_it_is_killed(tmp_path):
    """The workers are in the middle of a trial, as their strategy never returns."""
    (tmp_path / "stuck.py").write_text(
        "import os, time\n"
        "def score(*_):\n"
        "    open(f'{os.getpid()}.busy', 'w').close()\n"
        "    time.sleep(600)\n"
    )
    line = "-m armlearn compare --model loess --strategy stuck:score --seeds 4 --jobs 2"
    parent = psutil.Popen([sys.executable, *line.split()], cwd=tmp_path, stderr=subprocess.DEVNULL)

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def comes_true(condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.02)
        return condition()

    busy = comes_true(lambda: len(list(tmp_path.glob("*.busy"))) == 2, 120)
    children = parent.children(recursive=True)
    parent.kill()
    parent.wait()
    ended = comes_true(lambda: not any(map(is_alive, children)), 10)
    for child in filter(is_alive, children):
        child.kill()
    assert busy and ended and len(children) >= 2


def test_a_cluster_that_loses_a_worker_gives_the_local_numbers_and_resumes(command, tmp_path):
    from distributed import LocalCluster

    local, remote = tmp_path / "local", tmp_path / "remote"
    command(*SMALL, "--seeds", 16, "--jobs", 1, "--out", local)
    finished_at_kill = []

    def finished():
        return {path: path.stat().st_mtime_ns for path in remote.glob("trials/*.json")}

    def kill_a_worker():
        deadline = time.monotonic() + 120
        while len(finished()) < 3 and time.monotonic() < deadline:
            time.sleep(0.005)
        cluster.workers[0].process.process._process.kill()
        finished_at_kill.append(len(finished()))

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        on_cluster = (*SMALL, "--cluster", cluster.scheduler_address, "--out", remote)
        killer = threading.Thread(target=kill_a_worker)
        killer.start()
        assert command(*on_cluster, "--seeds", 15).status == 0
        killer.join()
        before = finished()
        assert command(*on_cluster, "--seeds", 16).status == 0
    assert finished_at_kill[0] < len(before) == 30
    assert before.items() <= finished().items()
    assert_same_results(remote, local)


@pytest.fixture
def own_code(command, tmp_path, monkeypatch):
    """Runs compare in a folder of a user's modules, which it imports afresh as a process would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*arguments):
        try:
            return command("compare", "--seeds", 1, "--budget", 8, "--jobs", 1, *arguments)
        finally:
            for name in ("mine", "part", "part.side"):
                sys.modules.pop(name, None)

    return run


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("mine.py", ":, 0", ":, 1"), ("part/side.py", "1", "-1"), ("alpha.txt", "1", "9")],
)
def test_a_trial_is_run_again_once_the_users_code_changes(own_code, tmp_path, file, old, new):
    (tmp_path / "part").mkdir()
    (tmp_path / "part/side.py").write_text("SIGN = 1")
    (tmp_path / "alpha.txt").write_text("1")
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\n"
        "from part.side import SIGN\n"
        "from sklearn.linear_model import Ridge\n"
        "def model(): return Ridge(float(Path('alpha.txt').read_text()))\n"
        "def score(model, candidates, context): return SIGN * candidates[:, 0]\n"
    )
    arguments = ("--model", "mine:model", "--strategy", "mine:score", "--json")
    before = own_code(*arguments).json()
    assert own_code(*arguments).json() == before
    assert len(list(tmp_path.glob("runs/*/trials/*.json"))) == 1
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert own_code(*arguments).json()["results"][0]["mse"] != before["results"][0]["mse"]


def test_a_worker_that_holds_earlier_code_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(score=max))
    require_fresh("mine:score", "first")
    require_fresh("mine:score", "first")
    with pytest.raises(InputError, match="restart"):
        require_fresh("mine:score", "second")


def test_a_pairing_that_cannot_work_is_left_out(own_code, tmp_path):
    (tmp_path / "mine.py").write_text("def score(*_): return 1 / 0")
    done = own_code("--model", "loess", "--strategy", "margin,mine:score,random", "--json")
    assert done.status == 0
    assert [result["strategy"] for result in done.json()["results"]] == ["random"]
    unsuited, broken = (pairing["reason"] for pairing in done.json()["skipped"])
    assert "cannot work with Loess" in unsuited
    assert "ZeroDivisionError" in broken and "mine.py, line 1" in broken
    for text in (done.err, (tmp_path / "runs/compare-arm2d/report.html").read_text()):
        assert "Left out loess with margin" in text
    for strategies, cause in [("margin", "cannot work"), ("random,rondom", "unknown strategy")]:
        done = own_code("--model", "loess", "--strategy", strategies)
        assert done.status != 0 and cause in done.err
