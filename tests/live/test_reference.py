import pytest


@pytest.mark.parametrize(
    ("table", "causes"),
    [
        ("shoulder (rad),elbow (rad)\n1,1\n45,90\n", ["1 of the 2", "line 3, shoulder", "in rad"]),
        ("shoulder,elbow\n2,6\n3,5\n", ["2 of the 2", "line 2, elbow comes to 6", "(deg)"]),
    ],
)
def test_a_reference_far_outside_the_limits_is_refused(table, causes, command, tmp_path):
    (tmp_path / "poses.csv").write_text(table)
    done = command("learn", "--reference", tmp_path / "poses.csv", "--out", tmp_path / "run")
    assert done.status == 1 and not (tmp_path / "run").exists()
    assert all(cause in " ".join(done.err.split()) for cause in causes)


def test_a_reference_a_little_outside_is_taken(command, tmp_path):
    (tmp_path / "poses.csv").write_text("shoulder (deg),elbow (deg)\n-10,90\n40,200\n")
    options = "--reference", tmp_path / "poses.csv", "--out", tmp_path / "run", "--budget", 6
    assert command("learn", *options).status == 0
