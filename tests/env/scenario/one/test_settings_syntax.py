"""The properties format, layers, run arrays and numbers."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobinet_env import InputError
from mobinet_env.scenario.one.properties import load_properties, parse_properties
from mobinet_env.scenario.one.settings import Settings, parse_number

keys = st.text(string.ascii_letters + ".0", min_size=1, max_size=8)
values = st.from_regex(r"[a-z0-9\[][a-zA-Z0-9,;=:#!\]/ ]{0,10}[a-z0-9]", fullmatch=True)
separators = st.sampled_from(["=", " = ", ":", "\t: ", " ", "  \t"])
comments = st.sampled_from(["", "\n", "# a = b\n", "  ! c \\\n"])


def parse_values(text):
    return {key: entry.value for key, entry in parse_properties(text, "file").items()}


def make_settings(directory, *texts, run_index=0):
    paths = [directory / f"{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return Settings(paths, run_index, directory=directory)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(comments, keys, separators, values, st.booleans()), max_size=5))
def test_entries_round_trip_in_any_spelling(rows):
    text, expected = "", {}
    for comment, key, separator, value, is_continued in rows:
        text += comment
        expected[key] = (value, text.count("\n") + 1)
        written_value = f"{value[:-1]}\\\n   {value[-1]}" if is_continued else value
        text += f" {key}{separator}{written_value}  \n"
    entries = parse_properties(text, "file")
    assert {key: (entry.value, entry.line_number) for key, entry in entries.items()} == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab=: \t\\\n#!u0d8é", max_size=30))
def test_any_text_gives_printable_entries_with_valid_line_numbers(text):
    for entry in parse_properties(text, "file").values():
        assert 1 <= entry.line_number <= text.count("\n") + 1
        assert (entry.key + entry.value).encode().decode() == entry.key + entry.value


def test_backslashes_in_paths_are_kept():
    text = "a = data\\roads.wkt\nb = C\\:\\\\new\\\\\nc\\ d = \\u00e4\nempty"
    assert parse_values(text) == {"a": "data\\roads.wkt", "b": "C:\\new\\", "c d": "ä", "empty": ""}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_windows_and_latin_1_files_are_read(tmp_path, encoding, newline):
    (tmp_path / "a.txt").write_bytes("a = 1, \\\n 2\n# Keränen\nb = 3".replace("\n", newline).encode(encoding))
    assert [entry.value for entry in load_properties(tmp_path / "a.txt").values()] == ["1, 2", "3"]


def test_utf_16_file_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("a = 1", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        load_properties(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0.6k", 600), ("4.1M", 4_100_000), ("1MiB", 2**20), ("-5k", -5000), ("1e3k", 1e6), (" 2 G", 2e9), (".5", 0.5)],
)
def test_numbers_have_their_plain_meaning(text, expected):
    assert parse_number(text) == expected


@pytest.mark.parametrize("text", ["10 # was 5M", "5m", "5MB", "1_000", "nan", "1e999", "", "٣"])
def test_other_numbers_are_refused(text):
    with pytest.raises(InputError, match="expected a number"):
        parse_number(text)


def test_run_arrays_advance_in_step_and_fill_names(tmp_path):
    text = "S.name = %%S.a%%-%%S.b%%!\nS.a = [1; 2; 3;]\nS.b = [x;y]"
    sections = [make_settings(tmp_path, text, run_index=index).get_section("S") for index in range(4)]
    assert [section.get_filled_text("name") for section in sections] == ["1-x!", "2-y!", "3-x!", "1-y!"]


def test_specific_key_takes_precedence_across_files_with_a_note(tmp_path):
    (tmp_path / "default_settings.txt").write_text("Group2.speed = 1, 2,\nGroup2.size = 7\nGroup.size = 8")
    layered = make_settings(tmp_path, "Group.speed = 3, 4\nGroup.size = 9", "Group2.size =")
    group = layered.get_section("Group2", "Group")
    assert (group.get_numbers("speed"), group.get_integer("size")) == ([1, 2], 9)
    (note,) = layered.notes
    assert "Group2.speed = 1, 2," in note
    assert "0.txt, line 1" in note


def test_paths_count_from_the_working_directory_and_then_from_the_file(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a.wkt", "sub/a.wkt", "sub/b.wkt"):
        (tmp_path / name).touch()
    (tmp_path / "sub/s.txt").write_text("S.a = a.wkt\nS.b = b.wkt\nS.c = sub\\b.wkt")
    section = Settings([tmp_path / "sub/s.txt"], directory=tmp_path).get_section("S")
    paths = [section.get_input_path(name).relative_to(tmp_path).as_posix() for name in "abc"]
    assert paths == ["a.wkt", "sub/b.wkt", "sub/b.wkt"]
