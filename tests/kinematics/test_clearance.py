import re
from itertools import pairwise

import numpy as np
import pytest

from armlearn.errors import InputError, UnsafeMoveError
from armlearn.kinematics.clearance import Clearance, Unknowns
from armlearn.kinematics.urdf import Urdf
from armlearn.space import Space
from experiments.clearance import measure, path
from tests.kinematics.robots import MIMIC, OURS, PLANAR, REAL, joint, ours, random_poses, robot

BOXES = [[[0.15, 0.1, 0.0], [0.25, 0.2, 0.2]], [[0.35, 0.3, 0.0], [0.45, 0.35, 0.5]]]


@pytest.mark.parametrize("name", OURS)
def test_pybullet_finds_no_contact_along_allowed_moves(name):
    result = measure(name, moves=120, seed=1)
    assert result.contacts == 0
    assert result.unchecked_collide > 0.05
    assert result.usable_in_one_move > 0.5


@pytest.mark.parametrize("urdf", [ours("desktop"), ours("scara"), Urdf.parse(MIMIC)])
def test_the_sweep_agrees_with_dense_samples(urdf):
    def with_margin(margin):
        return Clearance(urdf, link_radius=0.02, margin=margin, keep_out=BOXES)

    clearance = with_margin(0.02)
    on_line, out_of_step, roomy = with_margin(0.0198), with_margin(0.0098), with_margin(0.04)
    poses, rng = random_poses(clearance.geometry, 150), np.random.default_rng(0)
    starts, scale = rng.choice(poses[roomy.free(poses)], 150), clearance.geometry.bounds.scale
    allowed = np.concatenate(list(map(clearance.reachable, starts, poses)))
    assert allowed.any() and (clearance.free(poses) & ~allowed).any()
    blocked = []
    for start, pose, ok in zip(starts, poses, allowed, strict=True):
        assert ok == (clearance.why_not(start, pose) == "")
        line = path(start, pose, scale, 0.0)
        if ok:
            lags = rng.choice([-0.025, 0.025], len(pose))
            assert on_line.free(line).all()
            assert out_of_step.free(path(start, pose, scale, lags)).all()
        else:
            blocked.append(not roomy.free(line).all())
    assert np.mean(blocked) > 0.9


def test_a_wall_of_no_thickness_cannot_be_jumped():
    wall = [[0.48, 0.0, -1.0], [0.6, 0.0, 1.0]]
    clearance = Clearance(Urdf.parse(PLANAR), link_radius=0.003, margin=0.003, keep_out=wall)
    assert clearance.reachable([-1, 0], [[-0.02, 0], [1, 0], [0.5, 2]]).tolist() == [1, 0, 1]
    assert re.match(r"4\d% of the way there.*keep-out box 1", clearance.why_not([-1, 0], [1, 0]))


def test_the_table_is_kept_at_radius_plus_margin():
    # The tool is 0.19 m up, less the quill's travel.
    options = {"link_radius": 0.02, "margin": 0.01, "table_height": 0.04, "tool_length": 0.03}
    clearance = Clearance(ours("scara"), **options)
    assert clearance.free([[0, 0, 0.0899, 0], [0, 0, 0.0901, 0]]).tolist() == [True, False]
    assert "5.0 mm from the table" in clearance.why_not(None, [0, 0, 0.095, 0])
    assert Clearance(ours("scara"), table_height=None).free([0, 0, 0.22, 0])


def test_limits_are_the_narrower_of_both():
    clearance = Clearance(ours("drawing"), limits=Space(np.array([-9, 0.5]), np.array([1, 9.0])))
    assert clearance.free([[0, 1], [1.1, 1], [-1.6, 1], [0, 0.4]]).tolist() == [1, 0, 0, 0]
    assert clearance.reachable([1.2, 1], [[1.0, 1], [1.1, 1]]).tolist() == [True, False]
    assert "'elbow' = 0.4000 rad is outside" in clearance.why_not([0, 1], [0, 0.4])


def test_an_arm_inside_the_margin_may_move_out_but_not_further_in():
    clearance = Clearance(ours("scara"))
    moves = [[0, 0, 0.17, 0], [1, 0.5, 0.18, 2], [1, 0, 0, 0], [0, 0, 0.1801, 0]]
    assert clearance.reachable([0, 0, 0.18, 0], moves).tolist() == [True, True, True, False]
    folded = Clearance(ours("drawing"))
    assert folded.reachable([0, 2.75], [[0, 2.7], [1, 1], [0, 2.76]]).tolist() == [1, 1, 0]


def test_a_resting_so101_finds_its_way_out(data):
    clearance = Clearance(Urdf.read(data / REAL[0][0]), REAL[0][1])
    rest = [0.0, -1.76, 1.68, 1.2, 0.0]
    moves = clearance.way_out(rest)
    assert all(clearance.reachable(a, b) for a, b in pairwise([rest, *moves]))
    assert clearance.free(moves[-1])
    assert clearance.way_out(moves[-1]).shape == (0, 5)


def test_an_arm_with_no_way_out_says_so():
    clearance = Clearance(ours("drawing"), keep_out=[[-1, -1, -1], [1, 1, 1]])
    with pytest.raises(UnsafeMoveError, match="keep-out box 1"):
        clearance.way_out([0, 1])


@pytest.mark.parametrize(("file", "tip"), [row[:2] for row in REAL[:3]])
def test_real_desktop_arms_keep_room_to_work(data, file, tip):
    clearance = Clearance(Urdf.read(data / file), tip)
    poses = random_poses(clearance.geometry, 500)
    allowed = clearance.reachable(np.zeros(poses.shape[1]), poses)
    # The Koch arm's file has no limits, so most of its poses do collide.
    assert 0.25 < allowed.mean() < 0.8
    assert clearance.geometry.tips(poses[allowed])[:, 2].min() > 0.025


def test_a_finger_may_be_anywhere_unless_it_is_held():
    limit = '<limit lower="0" upper="1.57"/>'
    urdf = Urdf.parse(
        robot(
            joint("pan", "base", "arm"),
            joint("mount", "arm", "tool", "fixed", xyz="0.3 0 0"),
            joint("jaw", "tool", "finger", "revolute", more=limit),
            joint("end", "finger", "nail", "fixed", xyz="0.1 0 0"),
        )
    )
    beside = [[0.29, 0.09, -1], [0.31, 0.2, 1]]
    assert not Clearance(urdf, "tool", keep_out=beside).free([0.0])
    assert Clearance(urdf, "tool", keep_out=beside, held={"jaw": 0.0}).free([0.0])


@pytest.mark.parametrize("radius", [0.03, 0.06, 0.2])
def test_thicker_links_allow_nothing_new(radius):
    usual = Clearance(ours("desktop"), table_height=None)
    thick = Clearance(ours("desktop"), table_height=None, link_radius=radius)
    poses = random_poses(usual.geometry, 2000)
    assert not (thick.free(poses) & ~usual.free(poses)).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": -1}, "margin is -1"),
        ({"link_radius": np.nan}, "link_radius is nan"),
        ({"table_height": np.nan}, "NaN"),
        ({"table_height": 0.02}, "always 20 mm below the table"),
        ({"keep_out": [[0, 0], [1, 1]]}, "two corners"),
        ({"held": {"wrist": 0}}, "shoulder, elbow"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Clearance(ours("drawing"), **options)


def test_a_pose_that_is_not_a_number_never_passes():
    with pytest.raises(InputError, match="NaN"):
        Clearance(ours("drawing")).reachable([0, 1], [np.nan, 1])


def lever(link="", **options):
    """A pan and a lift, 200 mm above the table, and a tip 300 mm out."""
    text = robot(
        joint("pan", "base", "turret"),
        joint("lift", "turret", "arm", xyz="0 0 0.2", axis="0 1 0"),
        joint("mount", "arm", "tool", "fixed", xyz="0.3 0 0"),
    ).decode()
    assert '<link name="arm"/>' in text
    source = text.replace('<link name="arm"/>', f'<link name="arm">{link}</link>').encode()
    return Clearance(Urdf.parse(source, options.pop("path", None)), "tool", **options)


def lowest_lift(clearance):
    """In degrees: how far the lever may dip."""
    lifts = np.arange(0.0, 90.0, 0.1)
    return lifts[clearance.free(np.radians(np.outer(lifts, [0, 1]))).argmin()]


def dip(length, spare=0.0):
    """The same by hand, for capsules of 30 mm with 10 mm of margin."""
    return pytest.approx(np.degrees(np.arcsin((0.2 - 0.04 - spare) / length)), abs=0.15)


@pytest.mark.parametrize("kind", ["tools", "touched", "markers"])
def test_a_carried_point_stays_off_the_table(kind):
    bare = lever(link_radius=0.03, margin=0.01)
    carrying = bare.allowing_for(Unknowns(**{kind: ((0.1, 0.0, 0.0),)}))
    assert lowest_lift(bare) == dip(0.3)
    assert lowest_lift(carrying) == dip(0.4)
    assert carrying.why_not(None, [0, 0.5]).startswith(("the tool ", "the marker "))


def test_a_given_tool_turns_with_the_last_zero_and_a_fitted_marker_does_not():
    bare, point = lever(link_radius=0.03, margin=0.01), ((0.2, 0.0, 0.0),)
    zeros = tuple(np.radians([-10, 10]))
    given = bare.allowing_for(Unknowns(tools=point, last_zero=zeros))
    fitted = bare.allowing_for(Unknowns(markers=point, last_zero=zeros))
    assert lowest_lift(given) + 10 == dip(0.5)
    assert lowest_lift(fitted) == dip(0.5)
    assert "if the zero of lift is 10° off" in given.why_not(None, np.radians([0, 12]))


def test_a_thin_post_is_kept_clear_for_every_first_zero():
    bare = lever(keep_out=[[-0.002, 0.28, 0], [0.002, 0.284, 1]])
    wide = bare.allowing_for(Unknowns(first_zero=tuple(np.radians([-40, 40]))))
    poses = np.radians(np.outer(np.arange(-180.0, 180.0), [1, 0]))
    assert not wide.free(poses)[180 + 50 : 180 + 131].any()
    assert wide.free(poses)[: 180 + 40].all()
    assert not wide.reachable(np.radians([30, 0]), np.radians([150, 0]))[0]
    assert wide.reachable(np.radians([30, 0]), np.radians([-150, 0]))[0]


def test_a_link_without_mass_has_no_centre_to_reach_to():
    inertial = '<inertial><origin xyz="0.6 0 0"/><mass value="{}"/></inertial>'
    assert lowest_lift(lever(inertial.format(0))) == lowest_lift(lever())
    assert lowest_lift(lever(inertial.format(1))) < lowest_lift(lever()) - 10


@pytest.mark.parametrize(
    "shape",
    [
        '<box size="0.01 0.01 0.2"/>',
        '<sphere radius="0.1"/>',
        '<cylinder radius="0.005" length="0.2"/>',
        '<mesh filename="meshes/fin.stl" scale="0.001 0.001 0.001"/>',
        '<mesh filename="package://arm/urdf/meshes/fin.stl" scale="0.001 0.001 0.001"/>',
    ],
)
def test_a_collision_shape_that_sticks_out_stays_off_the_table(shape, tmp_path):
    (tmp_path / "urdf" / "meshes").mkdir(parents=True)
    corners = "".join(f"vertex {x} 0 {z}\n" for x, z in ((0, -100), (5, 100), (-5, 100)))
    facet = f"facet normal 0 1 0\nouter loop\n{corners}endloop\nendfacet\n"
    (tmp_path / "urdf" / "meshes" / "fin.stl").write_text(f"solid a\n{facet}endsolid a\n")
    link = f'<collision><origin xyz="0.3 0 0"/><geometry>{shape}</geometry></collision>'
    lift = np.radians(lowest_lift(lever(link, path=tmp_path / "urdf" / "arm.urdf")))
    assert 0.002 < 0.2 - 0.3 * np.sin(lift) - 0.1 < 0.04


def palletiser():
    """Two parallelograms keep the wrist level. The second one's rod ends pinned to the wrist."""

    def pitch(name, parent, child, xyz, leader=None, factor=1):
        mimic = f'<mimic joint="{leader}" multiplier="{factor}"/>' if leader else ""
        limit = '<limit lower="-3" upper="3"/>' if leader else '<limit lower="0" upper="1.1"/>'
        return joint(name, parent, child, "revolute", xyz=xyz, axis="0 1 0", more=limit + mimic)

    return Urdf.parse(
        robot(
            joint("waist", "base", "turret", xyz="0 0 0.1"),
            pitch("shoulder", "turret", "upper", "0.03 0 0.1"),
            pitch("level", "upper", "knee", "0 0 0.2", "shoulder", -1),
            pitch("elbow", "knee", "fore", "0 0 0"),
            pitch("flat", "fore", "wrist", "0.2 0 0", "elbow", -1),
            joint("mount", "wrist", "tool", "fixed", xyz="0.05 0 0"),
            pitch("back", "turret", "back_rod", "-0.04 0 0.1", "shoulder"),
            pitch("plate", "back_rod", "triangle", "0 0 0.2", "shoulder", -1),
            pitch("top", "triangle", "top_rod", "0.1 0 0.03", "elbow"),
            joint("pin", "top_rod", "rod_end", "fixed", xyz="0.2 0 0"),
        )
    )


def test_a_palletisers_rods_may_lie_against_it_but_not_enter_a_box():
    urdf, behind = palletiser(), np.array([[-0.2, -1, 0.35], [-0.039, 1, 1]])
    clearance = Clearance(urdf, "tool")
    poses = random_poses(clearance.geometry, 2000) * [0, 1, 1]
    assert clearance.free(poses).mean() > 0.5
    rod_top = urdf.geometry("triangle").tips(poses[:, :2])
    free = Clearance(urdf, "tool", keep_out=behind, link_radius=0.005, margin=0.002).free(poses)
    assert free.any() and rod_top[free, 0].min() > behind[1, 0] + 0.005


def test_the_parts_that_forbid_every_pose_are_named():
    clearance = lever(keep_out=[[-1, -1, 0.15], [1, 1, 0.25]])
    causes = clearance.what_forbids(random_poses(clearance.geometry, 100))
    assert causes.startswith("link 'arm' is too close to keep-out box 1 in 100% of the poses")
