import pytest

from pipeline.parse.decode import decode_lines, decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_saved_text_reads_the_same(encoding):
    text = "SELECT job FROM attempts WHERE owner = 'jürgen' -- 5 €\n"
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("page", "name"), [(None, "café"), (1251, "данные"), (932, "入力データ"), (936, "输入数据"), (950, "輸入資料")]
)
def test_a_line_is_read_in_its_hosts_code_page_beside_one_in_utf8(page, name):
    lines = [f"error sending C:\\{name}.dat\n", f"Error from slot1@linux1: /data/{name}\n"]
    assert decode_lines(lines[0].encode(f"cp{page or 1252}") + lines[1].encode(), page) == ("".join(lines), 1)
