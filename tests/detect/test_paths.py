import pytest

from pipeline.detect.observe.paths import locate


@pytest.mark.parametrize(
    "spelling",
    [r"\\FILES1\Apps\a.DLL", "//files1/apps/a.dll", r"\\?\UNC\files1\apps\a.dll", r"\\files1\apps/.\\a.dll"],
)
def test_spellings_of_a_unc_path_are_one_file(spelling):
    assert locate(spelling).folded() == r"\\files1\apps\a.dll"
    assert locate(spelling).server == r"\\files1"


def test_a_drive_path_ignores_case_slashes_and_the_long_prefix():
    assert {locate(path).folded() for path in (r"C:\In\a.txt", "c:/in/A.TXT", r"\\?\C:\in\a.txt")} == {r"c:\in\a.txt"}


def test_a_posix_path_keeps_its_case_and_backslashes():
    assert locate("/data//Ref/./a\\b").folded() == "/data/Ref/a\\b"


def test_a_url_loses_query_and_login_and_its_server_the_port():
    place = locate("HTTPS://me:secret@Files.example.org:8080/Sets/a.tar?token=1#top")
    assert (place.spelled(), place.server) == ("https://files.example.org:8080/Sets/a.tar", "files.example.org")


@pytest.mark.parametrize("url", ["osdf:///ospool/a", "file:///data/a", "file://localhost/data/a"])
def test_a_url_without_a_remote_host_has_no_server(url):
    assert locate(url).server is None
