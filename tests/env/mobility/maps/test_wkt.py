"""The WKT reader: round trips in many spellings, errors, and fuzzing."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobinet_env import InputError
from mobinet_env.mobility.maps.wkt import load_wkt, parse_wkt

PATH = Path("map.wkt")
SAMPLE = "LINESTRING (0 0, 10 0.5)\nMULTILINESTRING ((1 2, 3 4), (5 6, 7 8))\nPOINT (1e2 -3)\n"
coordinates = st.floats(-1e9, 1e9)
line_lists = st.lists(st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=4), min_size=1, max_size=4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(line_lists, st.sampled_from(["", " ", "\n\t"]), st.sampled_from(["", " 7"]), st.booleans(), st.booleans())
def test_lines_round_trip_in_any_spelling(lines, space, height, is_multi, is_lower_case):
    bodies = [f"({space}{f'{space},{space}'.join(f'{x!r} {y!r}{height}' for x, y in line)}{space})" for line in lines]
    modifier = " Z" if height else ""
    if is_multi:
        text = f"MULTILINESTRING{modifier}{space}({f',{space}'.join(bodies)})"
    else:
        text = "\n\n".join(f"LINESTRING{modifier}{space}{body}" for body in bodies)
    geometries = parse_wkt(text.lower() if is_lower_case else text, PATH).geometries
    assert [geometry.points for geometry in geometries] == lines


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 12), st.text("(),.-+eE019 \n#ZLINESTRGPO\0é", max_size=8))
def test_mutated_text_is_parsed_or_refused_with_its_line(index, deleted_count, inserted):
    message = "map.wkt, line "
    try:
        geometries = parse_wkt(SAMPLE[:index] + inserted + SAMPLE[index + deleted_count :], PATH).geometries
    except InputError as error:
        message, geometries = str(error), []
    assert message.startswith("map.wkt, line ")
    assert "\n" not in message
    assert all(abs(x) <= 1e9 and abs(y) <= 1e9 for geometry in geometries for x, y in geometry.points)


def test_other_geometries_and_comments_do_not_affect_lines():
    text = "# roads\nPOLYGON ((0 0, 1 1, 0 1, 0 0))\nLINESTRING EMPTY\nMULTIPOINT (1 1, 2 2)\nLINESTRING (3 4,\n5 6)"
    assert parse_wkt(text, PATH).select_geometries("LINESTRING") == [("LINESTRING", 5, [(3, 4), (5, 6)])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("POINT (1 2)\nLINESTRING (0 0, 1", "line 2: LINESTRING has no closing parenthesis"),
        ("LINESTRING (0 0, 1 1\nLINESTRING (2 2, 3 3)", "line 1: LINESTRING has unbalanced parentheses"),
        ("LINESTRING (0,5 0,5, 1 1)", "expected the coordinates 'x y', found '0'"),
        ("LINESTRING (nan 0, 1 1)", "expected the coordinates"),
        ("LINESTRING (1e999 0, 1 1)", "coordinate limit"),
        ("LINESTRING ((0 0, 1 1))", "needs 1 levels"),
        ("\n\n<osm>", "line 3: expected a WKT geometry"),
    ],
)
def test_malformed_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_wkt(text, PATH)


def test_digest_ignores_encoding_details_but_not_coordinates(tmp_path):
    (tmp_path / "windows.wkt").write_bytes(SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_wkt(tmp_path / "windows.wkt") == parse_wkt(SAMPLE, PATH)
    assert parse_wkt(SAMPLE.replace("0.5", "0.6"), PATH) != parse_wkt(SAMPLE, PATH)
