"""`write_output` replaces MobiNet's unmodified output, and no other file."""

import os

import pytest

from mobinet_env import InputError, files
from mobinet_env.files import check_output, write_output


@pytest.fixture(autouse=True)
def cache_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache") / "mobinet"
    monkeypatch.setattr(files, "user_cache_path", lambda _: directory)
    return directory


def write_text(path, text, **options):
    with write_output(path, **options) as temporary_path:
        temporary_path.write_text(text)


def test_own_output_is_replaced(tmp_path):
    path = tmp_path / "new" / "picture.svg"
    for text in ("first", "second", "third"):
        write_text(path, text)
        assert path.read_text() == text
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("content", ["notes", "\nnotes after a blank line", " ", "a,b,c\n1,2,3\n"])
def test_other_file_is_replaced_only_with_overwrite(tmp_path, content):
    (path := tmp_path / "out.csv").write_text(content)
    with pytest.raises(InputError, match=r"out\.csv exists.*--overwrite"), write_output(path, headers=[b"a,b\n"]):
        pytest.fail("the block must not start")
    assert path.read_text() == content
    write_text(path, "new", overwrite=True)
    assert path.read_text() == "new"


def test_modified_or_copied_output_is_protected(tmp_path):
    write_text(path := tmp_path / "page.html", "output")
    copy = path.copy(tmp_path / "saved.html")
    path.write_text("output, edited")
    for protected in (path, copy):
        with pytest.raises(InputError, match="--overwrite"):
            check_output(protected)


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_empty_file_or_matching_header_is_replaced(tmp_path, content):
    (path := tmp_path / "out.csv").write_text(content)
    write_text(path, "new", headers=[b"a,b\n"])
    assert path.read_text() == "new"


def test_file_created_during_the_write_is_protected(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(InputError, match="--overwrite"), write_output(path) as temporary_path:
        temporary_path.write_text("output")
        path.write_text("notes")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["notes"]


def test_directory_pipe_and_file_as_parent_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").write_text("notes")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "file" / "out.png"):
        with pytest.raises(InputError, match="cannot write"):
            check_output(path, overwrite=True)


def test_symbolic_link_is_followed(tmp_path):
    (link := tmp_path / "link.txt").symlink_to(target := tmp_path / "target.txt")
    write_text(link, "first")
    write_text(link, "second")
    assert link.is_symlink()
    assert target.read_text() == "second"


def test_output_is_written_without_a_cache_directory(tmp_path, cache_directory):
    cache_directory.write_text("not a directory")
    write_text(path := tmp_path / "out.txt", "output")
    assert path.read_text() == "output"
