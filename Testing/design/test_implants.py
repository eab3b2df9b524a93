"""Designs of synthetic patches, measured with code that the product does not share."""

from dataclasses import replace

import numpy as np
import pytest

import insertion
import measures
from cranioshape import Design, InputError
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.volume import Volume
from cranioshape.head.design import findings
from cranioshape.head.design.implant import design_implant
from cranioshape.head.design.skull import Skull
from patches import RADIUS_MM, bore, dome, from_mean, lattice, plan_of

DOWN = (0, 0, -1)


def made_of(plan, **settings):
    """The mesh, its entry in the report, and the warnings."""
    skull, site = Skull.of(plan), plan.implants[0].site
    made = design_implant(plan.implants[0], plan, skull, Design(**settings))
    entry = {"number": 1, "site": site} | findings.describe(made, skull, site == "vault")
    return (made.shell.points, made.shell.cells), entry, " ".join(findings.cautions(made, entry))


def assert_goes_in(plan, mesh, entry, clearance=0.3):
    bone, direction = plan.bone.surface.points, entry["direction_lps"]
    assert insertion.collisions(mesh, bone, direction) == 0
    assert clearance - 0.03 < insertion.clearance(mesh, bone, direction) < clearance + 0.2


def radial(mesh, degrees):
    """The thickness along rays at these angles from the dome's top."""
    angles = np.radians(degrees)
    outward = np.column_stack([0.6 * np.sin(angles), 0.8 * np.sin(angles), np.cos(angles)])
    return insertion.thicknesses(mesh, (RADIUS_MM + 8) * outward, -outward)


def rise(mesh, plan):
    """How far the outer surface lies above the ball's, and how far each point of it is from bone."""
    points = mesh[0][(measures.vertex_normals(*mesh) * mesh[0]).sum(1) > 0.8 * RADIUS_MM][::10]
    bone = plan.bone.surface
    return np.linalg.norm(points, axis=1) - RADIUS_MM, measures.distance_to((bone.points, bone.cells), points), points


@pytest.fixture(scope="module")
def wide():
    return dome(
        [bore(28, -0.3)], 3.0, landmarks={f"{n}_left": np.array([12.0, 0, 38]) for n in ("pterion", "zygion", "porion")}
    )


@pytest.fixture(scope="module")
def undercut():
    return dome([bore(15, 0.3)])


@pytest.mark.parametrize("clearance", [0.1, 0.3, 1.0])
def test_an_undercut_patch_is_cut_until_it_goes_in(undercut, clearance):
    patch = undercut.implants[0].shell
    mesh, entry, warnings = made_of(undercut, clearance_mm=clearance, direction=DOWN)
    assert insertion.collisions((patch.points, patch.cells), undercut.bone.surface.points, DOWN) > 100
    assert_goes_in(undercut, mesh, entry, clearance)
    # A cylinder of the mouth's radius, of a cone that is 2 mm wider at its foot.
    assert entry["undercut_share"] == pytest.approx(0.1, abs=0.025)
    assert clearance < entry["rim_gap_mm"]["median"] < clearance + 0.5
    assert clearance + 2 < entry["wall_gap_mm"]["most"] < clearance + 2.5
    assert not warnings


def test_kept_undercuts_are_told_and_keep_their_clearance(undercut):
    mesh, entry, warnings = made_of(undercut, remove_undercuts=False, minimum_thickness_mm=7)
    assert insertion.collisions(mesh, undercut.bone.surface.points, DOWN) > 100
    assert insertion.clearance(mesh, undercut.bone.surface.points) > 0.27
    assert not entry["insertable"]
    assert "may not go in" in warnings


def test_the_automatic_direction_follows_a_slanted_bore():
    slant = np.array([0.5, 0.0, 0.866])
    plan = dome([lambda x, y, z: bore(9, axis=slant)(x + 21, y, z)])
    mesh, entry, _ = made_of(plan)
    assert_goes_in(plan, mesh, entry)
    assert entry["direction_lps"] @ -slant > np.cos(np.radians(6))
    assert entry["undercut_share"] < 0.02
    # Straight down, a wedge of t tan(30°) / (pi r) of the plug is hidden.
    assert made_of(plan, direction=DOWN)[1]["undercut_share"] == pytest.approx(0.102, abs=0.02)


def test_a_rim_that_is_undercut_all_round_is_entered_upright(undercut):
    assert made_of(undercut)[1]["direction_lps"][2] < -np.cos(np.radians(4))


def test_distant_bone_is_in_the_way_but_a_head_holder_is_not():
    def bar(x, y, z):
        return 2 - np.hypot(x - 10, z - 50)

    def arch(x, y, z):
        return np.maximum(bar(x, y, z), np.minimum(2 - np.hypot(x - 10, y - 30), z - 22))

    plan = dome([bore(15)], extra=arch)
    mesh, entry, _ = made_of(plan)
    assert_goes_in(plan, mesh, entry)
    assert made_of(plan, direction=DOWN)[1]["undercut_share"] > 0.1
    assert made_of(dome([bore(15)], extra=bar), direction=DOWN)[1]["undercut_share"] < 0.02


def test_a_loose_bit_of_bone_within_the_skull_is_in_the_way():
    plan = dome([bore(12, 0.3)], extra=lambda x, y, z: 1.2 - np.sqrt((x - 3) ** 2 + y**2 + (z - 20) ** 2))
    mesh, entry, _ = made_of(plan, direction=(0, 0, 1))
    assert entry["insertable"]
    assert insertion.collisions(mesh, plan.bone.surface.points, (0, 0, 1)) == 0


def test_a_piece_that_comes_loose_and_the_opening_are_told():
    def wire(x, y, z):
        return np.maximum(0.6 - np.hypot(x - 18, z - 39), np.minimum(1.5 - np.hypot(x - 18, y - 30), 39 - z))

    plan = dome([bore(26)], extra=wire)
    mesh, entry, warnings = made_of(plan, direction=DOWN)
    assert insertion.collisions(mesh, plan.bone.surface.points, DOWN) == 0
    assert mesh[0][:, 0].max() < 18
    assert entry["pieces_left_out_mm3"][0] > 500
    assert "falls into 2 pieces" in warnings
    assert "no longer closes its defect" in warnings


def test_a_direction_that_is_no_path_leaves_the_implant_whole(undercut):
    _, entry, warnings = made_of(undercut, direction=(1, 0, 0))
    assert not entry["insertable"]
    assert entry["volume_cm3"] > 0.9 * undercut.implants[0].shell.volume / 1000
    assert "The given direction is no path" in warnings


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, 3.0), ({"minimum_thickness_mm": 4.5}, 4.5), ({"thickness_mm": 2}, 2.0)]
)
def test_thickness_changes_under_the_same_outer_surface(wide, settings, expected):
    mesh, entry, _ = made_of(wide, **settings)
    assert radial(mesh, [1, 12, 24, 31]) == pytest.approx(expected, abs=0.08)
    assert entry["thickness_mm"]["median"] == pytest.approx(expected, abs=0.08)
    assert np.percentile(np.abs(rise(mesh, wide)[0]), 95) < 0.08
    assert_goes_in(wide, mesh, entry)


def test_a_feathered_rim_is_measured_and_told():
    _, entry, warnings = made_of(dome([lambda x, y, z: (z - 34) * 0.9], 8.0), minimum_thickness_mm=4)
    # Over the level cut, a ray at an angle a from the top has 40 - 34.3 / cos(a) mm: 4 mm at 9.3 mm from the rim.
    assert entry["thin_reach_mm"] == pytest.approx(9.3, abs=1)
    assert "thinner than 4 mm" in warnings


def test_holes_go_through_and_keep_their_distances(wide, tmp_path):
    plain = made_of(wide)[1]
    mesh, entry, _ = made_of(wide, hole_diameter_mm=4, hole_spacing_mm=9, hole_margin_mm=6)
    assert (len(mesh[1]) / 2 - len(mesh[0])) / 2 + 1 == entry["holes"] >= 12
    assert 1000 * (plain["volume_cm3"] - entry["volume_cm3"]) / entry["holes"] == pytest.approx(np.pi * 4 * 3, rel=0.08)
    bone = wide.bone.surface
    across = np.abs((measures.vertex_normals(*mesh) * mesh[0]).sum(1)) < 0.3 * RADIUS_MM
    from_bone = measures.distance_to((bone.points, bone.cells), mesh[0][across])
    assert from_bone[from_bone > 2].min() > 6
    assert measures.count_crossings(*mesh) == 0


def test_bulk_rises_over_the_fossa_and_fades_at_the_rim(wide):
    turned = replace(wide, upright=Pose(np.eye(3)[[2, 0, 1]], np.zeros(3)))
    mesh, entry, warnings = made_of(turned, temporal_bulk_mm=4)
    height, from_bone, points = rise(mesh, wide)
    assert height.max() == pytest.approx(4, abs=0.15) == entry["temporal_bulk_mm"]
    assert 5 < points[height.argmax(), 0] < 15
    assert height[from_bone < 1.5].max() < 0.1
    assert np.linalg.norm(mesh[0], axis=1).min() == pytest.approx(RADIUS_MM - 3, abs=0.1)
    assert not warnings
    assert "temporal fossa" in made_of(replace(wide, landmarks={}), temporal_bulk_mm=4)[2]


def test_a_flatter_contour_keeps_its_rim_and_is_never_hollow(wide):
    mesh, _, warnings = made_of(wide, flatten_mm=3)
    height, from_bone, _ = rise(mesh, wide)
    assert height.min() == pytest.approx(-3, abs=0.1)
    before, before_from_bone, _ = rise(made_of(wide)[0], wide)
    assert height[from_bone < 1.5].mean() == pytest.approx(before[before_from_bone < 1.5].mean(), abs=0.1)
    assert radial(mesh, [1]) == pytest.approx(3, abs=0.1)
    assert not warnings
    mesh, _, warnings = made_of(wide, flatten_mm=20)
    assert mesh[0][:, 2].max() - mesh[0][np.hypot(*mesh[0].T[:2]) < 1, 2].max() < 0.15
    assert "hollow" in warnings


@pytest.mark.parametrize(
    ("site", "low", "high", "cut"),
    [
        (
            "mandible",
            (-60, -100, -142),
            (60, -10, -48),
            lambda x, y, z: np.minimum(14 - np.abs(y + 58), np.minimum(x, -92 - z)),
        ),
        (
            "face",
            (10, -105, -90),
            (72, -10, -5),
            lambda x, y, z: 17 - np.sqrt((x - 52) ** 2 + (y + 68) ** 2 + (z + 52) ** 2),
        ),
    ],
)
def test_a_synthetic_jaw_segment_and_zygoma_go_in(skull, site, low, high, cut):
    plan = from_mean(skull.part("cranium" if site == "face" else site).mean, low, high, cut, site)
    mesh, entry, warnings = made_of(plan, thickness_mm=2, hole_diameter_mm=2)
    assert_goes_in(plan, mesh, entry)
    assert entry["volume_cm3"] > 0.85 * plan.implants[0].shell.volume / 1000
    assert entry["holes"] == 0
    assert "vault only" in warnings


def test_a_thin_floor_that_no_path_reaches_is_left_whole():
    grid, x, y, z = lattice((-22, -22, -22), (22, 22, 22), 0.5)
    radius = np.sqrt(x**2 + y**2 + z**2)
    orbit = np.minimum(np.minimum(20 - radius, radius - 17), np.maximum(np.hypot(x, z - 6) - 4, y))
    whole = np.maximum(orbit, np.minimum(0.5 - np.abs(z + 0.1 * x), 19 - radius))
    plan = plan_of(grid, whole, [11 - radius], "face", lambda shell: shell.normals[:, 2] > 0)
    mesh, entry, warnings = made_of(plan)
    assert "No straight path" in warnings
    assert (entry["insertable"], entry["open_cm2"]) == (False, 0)
    assert entry["thickness_mm"]["median"] == pytest.approx(1, abs=0.1)
    assert insertion.clearance(mesh, plan.bone.surface.points) > 0.27


def test_an_implant_without_a_seat_is_told(undercut):
    assert "meets no bone" in made_of(replace(undercut, bone=dome([bore(20)]).bone))[2]


def test_a_clearance_that_leaves_nothing_is_refused():
    with pytest.raises(InputError, match="leaves nothing"):
        made_of(dome([bore(2.5)]), clearance_mm=3)


def test_a_mesh_s_wide_triangles_are_in_the_way(undercut):
    """A roof of two triangles, none of whose corners is near the implant."""
    corners = np.array([[8, -43, 41], [43, -43, 41], [43, 43, 41], [8, 43, 41.0]])
    bone = undercut.bone
    cells = np.concatenate([bone.surface.cells, len(bone.surface.points) + np.array([[0, 1, 2], [0, 2, 3]])])
    x, _, z = bone.grid.points.T.reshape(3, *bone.grid.shape)
    values = np.maximum(bone.solid.field.values, 2 + np.minimum(x - 8, 1 - np.abs(z - 40)).clip(-2, 2))
    roofed = replace(
        bone,
        kind="mesh",
        solid=replace(bone.solid, field=Volume(values.astype(np.float32), bone.grid)),
        mesh=type(bone.surface)(np.concatenate([bone.surface.points, corners]), cells),
    )
    mesh, entry, _ = made_of(replace(undercut, bone=roofed), direction=DOWN)
    assert not entry["insertable"] or mesh[0][:, 0].max() < 8
    assert entry["undercut_share"] > 0.2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"clearance_mm": -1}, "clearance must be from 0.1 to 3"),
        ({"clearance_mm": None}, "clearance"),
        ({"thickness_mm": float("nan")}, "thickness"),
        ({"flatten_mm": "3"}, "flattening"),
        ({"temporal_bulk_mm": True}, "temporal bulk"),
        ({"thickness_mm": 1.5}, "below the minimum"),
        ({"hole_diameter_mm": 8}, "twice"),
        ({"direction": (0, 0, 0)}, "not all zero"),
        ({"direction": (0, 1)}, "three"),
        ({"direction": 3}, "three"),
        ({"direction": DOWN, "remove_undercuts": False}, "no effect"),
        ({"remove_undercuts": "no"}, "True or False"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Design(**settings)


def test_settings_become_plain_values():
    assert hash(Design(direction=np.array([0, 0, -1]), clearance_mm=np.float32(1))) == hash(
        Design(direction=DOWN, clearance_mm=1)
    )
