"""Reading text in any encoding, within limits."""

from pathlib import Path

import pytest

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import encoding_of, natural_sorted, read_text

TEXT = "# 90°\nrate: 50\n"
LIMIT = 1 << 20


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "a.yaml").write_bytes(content)
        return read_text("config", tmp_path / "a.yaml", LIMIT)

    return read


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "with a byte-order mark"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_in_every_form(read, encoding, mark):
    assert read((mark + TEXT).encode(encoding)) == TEXT


@pytest.mark.parametrize("text", [TEXT, "# µ\nint8 a\n", "# „Fuß“, Größe\n"])
def test_windows_1252_is_read_with_few_special_characters(read, text):
    assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_damaged_byte_spoils_only_its_character(read, encoding):
    assert read(TEXT.encode(encoding) + b"\xff") == TEXT + "\ufffd"


def test_a_sample_that_ends_inside_a_character_is_still_utf_8():
    assert encoding_of("rate: 90°".encode()[:-1]) == "utf-8"


@pytest.mark.parametrize("zeros", [1, 3, 64])
def test_zeros_at_the_start_are_not_taken_for_wide_characters(read, zeros):
    assert read(bytes(zeros) + TEXT.encode()).lstrip("\0") == TEXT


def test_a_file_over_the_limit_is_refused(read):
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        read(bytes(LIMIT + 1))


def test_a_missing_file_is_answered_with_its_neighbours(tmp_path):
    (tmp_path / "robot.yaml").touch()
    (tmp_path / "robot.xml").touch()
    with pytest.raises(InputError, match=r"does not exist.* holds: robot\.yaml$"):
        read_text("config", tmp_path / "robto.yaml", LIMIT)


def test_numbers_in_names_sort_by_value():
    paths = [Path("run_10.mcap"), Path("run_9.mcap")]
    assert natural_sorted(paths) == paths[::-1]
