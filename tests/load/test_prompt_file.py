import json
import tracemalloc

import pytest

from inferproof.load.workload import prompt_file
from inferproof.load.workload.prompt_file import check_file
from inferproof_base.errors import ConfigError


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return list(check_file(folder / name).rows())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"prompt": "Grüß, dich"}\r\n\r\n{"Text": "Bye", "id": 2}'),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "Grüß, dich"}]}\n"Bye"\n'),
        ("a.jsonl", '{"prompt": "Grüß, dich"}\n[{"role": "user", "content": "Bye"}]'),
        ("a.jsonl", '{"body": {"prompt": "Grüß, dich"}}\n{"body": {"prompt": "Bye"}}'),
        ("a.json", '[\n {"prompt": "Grüß, dich"},\n {"prompt": "Bye"}\n]'),
        ("a.csv", 'id,prompt\n1,"Grüß, dich"\n,\n2,Bye\n'),
        ("a.csv", "Prompts\n\nID;Prompt ;\n1;Grüß, dich;\n2;Bye;"),
        ("a.csv", "prompt\nGrüß, dich\nBye"),
        ("a.csv", "prompt;max_tokens\nGrüß, dich;8\nBye;9\nTotal:;17"),
        ("a.csv", '```csv\nprompt,id\n"Grüß, dich",1\nBye,2\n```'),
        ("a.jsonl", '```json\n"Grüß, dich"\n"Bye"\n```\n'),
        ("a.tsv", "prompt\tnote\nGrüß, dich\tx\nBye\t"),
        ("a.txt", "Grüß, dich\n\nBye\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(name, text, encoding, tmp_path):
    assert [row.messages[0]["content"] for row in read(tmp_path, name, text, encoding)] == ["Grüß, dich", "Bye"]


@pytest.mark.parametrize(
    "text",
    [
        "at_s;prompt_tokens;max_tokens\n3,5;70;9\n2;50;8",
        "at_ms,input_length,output_length\n1000,50,8\n2\u00a0500,70,9",
        "timestamp,prompt_tokens,max_tokens\n2026/03/01 09:30:00,50,8\n2026/03/01 09:30:01.5,70,9",
        "timestamp,input tokens,output tokens\n1790000000000,50,8\n1790000001500,70,9",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2026-03-01 09:30:59.0000000,50,8\n2026-03-01T10:31:00.5+01:00,70,9",
    ],
)
def test_traces(text, tmp_path):
    rows = read(tmp_path, "trace.csv", text)
    assert [(row.at_s, row.prompt_tokens, row.max_tokens) for row in rows] == [(0, 50, 8), (1.5, 70, 9)]


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("a.jsonl", "", "holds no prompt"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": }', "line 2: not JSON"),
        ("a.jsonl", '{"prompt": "a"}\n\n{"promt": "b"}', "line 3: no prompt"),
        ("a.jsonl", '{"messages": "hi"}', "must be a list"),
        ("a.jsonl", "[" * 100_000, "too deep"),
        ("a.jsonl", '{"prompt": "a", "timestamp": 1500}', "at_s or at_ms"),
        ("a.jsonl", '{"prompt": "a", "at_s": 1}\n{"prompt": "b"}', "line 2: some rows have a time"),
        ("a.csv", "Hello\nBye", "names its columns"),
        ("a.csv", "prompt,max_tokens\nHello, you,5", "line 2: more cells"),
        ("a.csv", 'prompt,max_tokens\n"Hello,5\nBye,6', "line 2.*quot"),
        ("a.csv", "prompt;max_tokens\nHello;1,024", "two ways"),
        ("a.csv", "prompt;max_tokens\nHello;1.000", "two ways"),
        ("a.csv", "prompt,max_tokens\nHello,-1", "line 2: max_tokens is '-1'"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files(name, text, advice, tmp_path):
    with pytest.raises(ConfigError, match=advice):
        read(tmp_path, name, text)


def test_a_bad_row_below_those_that_are_checked_is_named_when_it_is_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(prompt_file, "CHECKED_ROWS", 2)
    (tmp_path / "a.csv").write_text("prompt,max_tokens\na,1\nb,1\nc,1\nd,many")
    file = check_file(tmp_path / "a.csv")
    assert (file.calls, file.checked_whole) == (2, False)
    with pytest.raises(ConfigError, match="line 5: max_tokens is 'many'"):
        list(file.rows())


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
def test_memory_does_not_grow_with_the_rows(suffix, tmp_path):
    def peak(count):
        rows = [{"at_s": n + n % 2 * -1.5 + 2, "prompt": f"{n} " + "word " * 200} for n in range(count)]
        texts = {
            "jsonl": "\n".join(map(json.dumps, rows)),
            "json": json.dumps(rows),
            "csv": "at_s,prompt\n" + "".join(f"{row['at_s']},{row['prompt']}\n" for row in rows),
        }
        (path := tmp_path / f"a.{suffix}").write_text(texts[suffix])
        tracemalloc.start()
        assert sum(1 for _ in check_file(path).rows()) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1200) < peak(300) + 100_000  # the rows themselves are 900,000 bytes more
