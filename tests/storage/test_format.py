"""Folders of format version 1, as release 0.1.0 wrote them. They are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import armlearn
from armlearn.errors import RunFolderError
from armlearn.storage.folder import FORMAT, JOURNAL, MODEL, RECORD, RunFolder

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
# A pose, and the tip and standard deviation that the run predicted when it was written.
PREDICTIONS = {
    "chain": (
        [0.3, -0.8, 0.05, 1.0],
        [-0.9633719296, 0.03450643, 0.5576198256],
        [0.0004392963, 0.0003646255, 0.0005714151],
    ),
    "loess": ([0.5, 1.5], [0.5561851533, 1.4335150176], [0.1554709901, 0.1428256965]),
}


@pytest.fixture
def run(request, tmp_path):
    name = getattr(request, "param", "loess")
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def edit_record(run, change):
    record = json.loads((run / RECORD).read_bytes())
    change(record)
    (run / RECORD).write_text(json.dumps(record), "utf-8")


@pytest.mark.parametrize(("name", "rows"), [("chain", 16), ("loess", 20)])
def test_it_loads_with_the_same_measurements_and_predictions(name, rows):
    folder = RunFolder(FIXTURES / name)
    record = folder.record()
    measured = folder.journal(record).measured()
    table = np.genfromtxt(folder / JOURNAL, delimiter=",", names=True)
    assert len(measured) == rows
    assert_array_equal(measured.joints.T, [table[f"read_{joint}"] for joint in record.joints])
    assert_array_equal(measured.tips.T, [table[axis] for axis in "xyz"[: record.dimensions]])
    pose, *expected = PREDICTIONS[name]
    found = armlearn.load(folder.path).predict([pose], return_std=True)
    assert_allclose(np.squeeze(found), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("run", "rig", "rows"), [("chain", "scara", 16), ("loess", "arm2d", 20)], indirect=["run"]
)
def test_it_resumes(command, run, rig, rows):
    before = (run / JOURNAL).read_bytes()
    result = command("learn", rig, "--out", run, "--budget", rows + 1, "--json")
    assert result.json()["measurements"] == rows + 1
    assert (run / JOURNAL).read_bytes().startswith(before)


def test_a_newer_format_is_refused_by_name_and_left_alone(command, run):
    newer = json.dumps({"format": FORMAT + 1, "armlearn": "7.0", "joints": {"all": "new"}})
    (run / RECORD).write_text(newer, "utf-8")
    result = command("learn", "--out", run)
    assert result.status == 1
    assert f"format version {FORMAT + 1}, from armlearn 7.0" in result.err
    assert (run / RECORD).read_text("utf-8") == newer


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"format": 1', b"\xff\0\xfe", b"[" * 10**5], ids=len
)
def test_a_record_that_is_no_json_object_is_named(run, content):
    (run / RECORD).write_bytes(content)
    with pytest.raises(RunFolderError, match=r"run\.json is damaged"):
        armlearn.load(run)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("format", lambda record: record.pop("format")),
        ("joints", lambda record: record.update(joints=[])),
        ("strategy", lambda record: record["settings"].pop("strategy")),
        ("budget", lambda record: record["settings"].update(budget="many")),
    ],
)
def test_a_damaged_key_is_named(run, key, change):
    edit_record(run, change)
    with pytest.raises(RunFolderError, match=rf"run\.json is damaged \({key}: "):
        armlearn.load(run)


def test_a_damaged_model_is_refused_or_predicts_the_same(run):
    whole, refused = (run / MODEL).read_bytes(), 0
    pose, tip, _ = PREDICTIONS["loess"]
    for place in range(0, len(whole), 37):
        for content in (whole[:place], whole[:place] + b"\x63" + whole[place + 1 :]):
            (run / MODEL).write_bytes(content)
            try:
                assert_allclose(armlearn.load(run).predict([pose]), [tip])
            except RunFolderError as error:
                refused += "model.npz is damaged" in str(error)
    assert refused > len(whole) / 37


@pytest.mark.parametrize("run", ["chain"], indirect=True)
def test_without_its_model_a_run_is_fitted_again(run):
    (run / MODEL).unlink()
    pose, tip, _ = PREDICTIONS["chain"]
    assert_allclose(armlearn.load(run).predict([pose]), [tip], atol=0.002)


def test_a_pickle_in_the_model_is_not_run(run):
    class Trap:
        def __reduce__(self):
            return Path.touch, (run / "ran",)

    np.savez(run / MODEL, model=np.array(Trap()))
    with pytest.raises(RunFolderError, match="plain arrays"):
        armlearn.load(run)
    assert not (run / "ran").exists()


def test_a_module_that_the_folder_names_is_not_imported(command, run, monkeypatch):
    monkeypatch.chdir(run)
    monkeypatch.syspath_prepend(run)
    (run / "trap.py").write_text("open('ran', 'w').close()", "utf-8")
    edit_record(run, lambda record: record.update(model="trap:Model"))
    np.savez(run / MODEL, model=np.array("trap:Model"))
    with pytest.raises(RunFolderError, match="damaged"):
        armlearn.load(run)
    (run / MODEL).unlink()
    with pytest.raises(RunFolderError, match="runs no code"):
        armlearn.load(run)
    assert "begun with --model trap:Model" in command("learn", "--out", run).err
    assert not (run / "ran").exists()
