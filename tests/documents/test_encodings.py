"""Users' text files are read in whichever encoding they were saved."""

import pytest

from studio.cli.flags import options_from_flags
from studio.core.errors import InputError
from studio.core.text_files import read_text_file
from studio.documents.loading import read_manuscript
from studio.library.recipe_files import read_recipe


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It’s late — “go”", "cp1252"),
        ("Ça va très bien.", "cp1252"),
        ("Siobhán = Shivawn\nZoë = Zo-ee", "cp1252"),
        ("Price £5", "latin-1"),
        ("It’s late. “Go home,” she said. The café was shut.", "mac-roman"),
        ("Děkuji, je to dobře.", "cp1250"),
        ("Привет, как дела? Всё хорошо.", "cp1251"),
        ("Привет, как дела? Всё хорошо.", "koi8-r"),
        ("吾輩は猫である。名前はまだ無い。", "shift-jis"),
        ("潮水在黎明时转向了。我们走吧。", "gbk"),
        ("안녕하세요. 반갑습니다.", "cp949"),
    ],
)
def test_a_legacy_encoding_is_read_and_named(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    file = read_text_file(path)
    assert file.text == text
    assert "was read as" in file.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["Hello there.", "The café is a+AGE-b ~{ab~}."])
def test_unicode_is_read_without_a_warning(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    file = read_text_file(path)
    assert (file.text, file.warnings) == (text, ())


def test_the_user_may_name_the_encoding(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("Да".encode("cp866"))
    assert read_text_file(path, encoding="cp866").text == "Да"
    assert options_from_flags({"lyrics_file": path}, "cp866") == {"lyrics": "Да"}
    assert read_manuscript(path, encoding="cp866").blocks[0].text == "Да"
    for encoding, cause in [("klingon", "no encoding"), ("hex", "no encoding"), ("utf-8", "not utf-8 text")]:
        with pytest.raises(InputError, match=cause):
            read_text_file(path, encoding=encoding)


def test_rich_text_is_not_taken_for_plain_text(tmp_path):
    (path := tmp_path / "a.txt").write_text(r"{\rtf1\ansi Hello.}")
    with pytest.raises(InputError, match="RTF"):
        read_text_file(path)


def test_every_reader_names_the_encoding(tmp_path, capsys):
    words = "It’s “déjà vu” at the café."
    files = {"a.txt": words, "a.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{words}"}
    files["a.json"] = f'{{"task": "speak", "options": {{"text": "{words}"}}}}'
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode("cp1252"))
    recipe, subtitles = read_recipe(tmp_path / "a.json"), read_manuscript(tmp_path / "a.srt")
    lyrics = options_from_flags({"lyrics_file": tmp_path / "a.txt"})["lyrics"]
    assert recipe.options["text"] == subtitles.blocks[0].text == lyrics == words
    assert all("Windows-1252" in said for said in (recipe.warnings[0], subtitles.cautions[0], capsys.readouterr().err))
