import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinygrad_edu.models.tasks.pairs import Pair, hold_out, read_pairs
from tinygrad_edu.models.tasks.seq2seq import batches_by_length

PAIRS = [('"Hi," I said.', "你好"), ("Yes, yes; no.", "是，不是。"), ('" is a mark', "引号")]
TABS = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CREDITED = TABS.replace("\n", "\tCC-BY 2.0\n")
COMMAS = '"""Hi,"" I said.",你好\n"Yes, yes; no.",是，不是。\n""" is a mark",引号\n'
SEMICOLONS = '"""Hi,"" I said.";你好\n"Yes, yes; no.";是，不是。\n""" is a mark";引号\n'
NAMED = {"source_column": "english", "target_column": "中文"}
GERMAN = [("Yes.", "Ja."), ("Who?", "Wer?"), ("Go!", "Geh!")]
ROWS = "Yes.,Ja.\nWho?,Wer?\nGo!,Geh!\n"
IDS = "1,Yes.,Ja.\n2,Who?,Wer?\n3,Go!,Geh!\n"


def columns(source, target):
    return {"source_column": source, "target_column": target}


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return [pair[:2] for pair in read_pairs(tmp_path / name, encoding=encoding, **options)]

    return read


@pytest.mark.parametrize(
    ("name", "text", "delimiter"),
    [
        ("a.txt", TABS, "\t"),
        ("a.tsv", TABS, "\t"),
        ("a.tsv", SEMICOLONS.replace('";', '"\t'), "\t"),
        ("a.csv", COMMAS, ","),
        ("A.CSV", SEMICOLONS, ";"),
        ("a.csv", SEMICOLONS.replace('";', '"\t'), "\t"),
    ],
    ids=["txt", "tsv", "a spreadsheet's tsv", "commas", "semicolons", "csv with tabs"],
)
@pytest.mark.parametrize(
    ("save", "options"),
    [
        (lambda text, d: text, {}),
        (lambda text, d: "\ufeff" + text, {}),
        (lambda text, d: text.replace("\n", "\r\n"), {}),
        (lambda text, d: text.replace("\n", f"\n\n{d}\n \n"), {}),
        (lambda text, d: text.replace("\n", "  \n"), {}),
        (lambda text, d: text.replace("\n", f"{d}CC-BY{d}\n"), {}),
        (lambda text, d: text.replace("你好", "你\u200b好"), {}),
        (lambda text, d: text.rstrip(), {}),
        (lambda text, d: text, {"encoding": "gbk"}),
        (lambda text, d: text, {"encoding": "utf-16"}),
        (lambda text, d: f'My "words\nEnglish{d}中文\n{text}', {"skip_rows": 2}),
        (lambda text, d: f"My words\n\nEnglish {d}中文\n{text}", NAMED),
        (lambda text, d: f"My words\n\nEnglish {d}中文\n{text}", {}),
        (lambda text, d: f"sep={d}\n{text}", {}),
    ],
)
def test_files_as_people_save_them(read, name, text, delimiter, save, options):
    assert read(name, save(text, delimiter), **options) == PAIRS


def test_a_line_break_in_a_cell_is_a_space_and_later_lines_keep_their_numbers(read):
    assert read("a.csv", '"one\ntwo",a\n') == [("one two", "a")]
    with pytest.raises(ValueError, match="line 3: column 2"):
        read("a.csv", '"one\ntwo",a\nthree\n')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Say ""hi""."\tc\na\tb\n', ('Say "hi".', "c")),
        ('"one\ntwo"\t"three\tfour"\n', ("one two", "three four")),
        ('"a"\t"b"\n', ("a", "b")),
        ('"Why?"\t„Warum?“\n', ('"Why?"', "„Warum?“")),
        ('"Why?" "Because."\t"为何？""因为。"\n', ('"Why?" "Because."', '"为何？""因为。"')),
        ('"Well,\tNun,\nno."\tnein.\n', ('"Well,', "Nun,")),
    ],
)
def test_quotation_marks_between_tabs_are_text_unless_a_spreadsheet_set_them(read, text, expected):
    assert read("a.tsv", text)[0] == expected


@pytest.mark.parametrize(
    "header", ["English,German", "en,de", "src,tgt", "English (US),text_de", "Front,Back"]
)
def test_a_header_is_no_pair(read, header):
    assert read("a.csv", f"{header}\n{ROWS}") == GERMAN
    assert read("a.csv", f"{header}\n{ROWS}" * 2, **columns("1", "2")) == GERMAN * 2
    assert read("a.csv", f"{header}\n{ROWS}", skip_rows=0) == [tuple(header.split(",")), *GERMAN]


@pytest.mark.parametrize("first", ["no,nein", "it is,es ist", "I speak German,Ich kann Deutsch"])
def test_a_pair_is_no_header(read, first):
    assert read("a.csv", f"{first}\ncat,Katze\n")[0] == tuple(first.split(","))


def test_a_table_with_more_columns(read):
    for header in ("id,en,de\n", ",en,de\n", ""):
        assert read("a.csv", header + IDS, **columns("2", "3")) == GERMAN
    notes = "en,de,notes\nYes.,Ja.,short\nWho?,Wer?,a question\nGo!,Geh!\n"
    assert read("a.csv", notes) == GERMAN


def test_credits_and_empty_cells_at_the_end_of_a_row_are_no_extra_cells(read):
    assert read("a.txt", CREDITED + "a\tb\t\n") == [*PAIRS, ("a", "b")]
    assert read("a.txt", TABS + "a\tb\t\t\n") == [*PAIRS, ("a", "b")]


def test_commas_in_most_sentences_do_not_make_the_delimiter(read):
    assert read("a.csv", "de;en\nJa, gut;Yes\nNein, nie;No\n")[0] == ("Ja, gut", "Yes")


def test_a_delimiter_settles_an_ambiguous_file(read):
    with pytest.raises(ValueError, match="',' or ';': give --delimiter"):
        read("a.csv", "a, b;c\nd, e;f\n")
    assert read("a.csv", "a, b;c\n", delimiter=";") == [("a, b", "c")]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.txt", "\n \n", {}, "is empty"),
        ("a.txt", TABS + "\nalone\n", {}, "line 5: column 2 is missing"),
        ("a.txt", "title\n" + TABS + "\tb\n", {"skip_rows": 1}, "line 5: column 1 is missing"),
        ("a.txt", TABS, columns("1", "3"), "line 1: column 3 is missing"),
        ("a.txt", TABS, columns("0", "1"), "counted from 1"),
        ("a.txt", TABS, columns("2", "2"), "two different columns"),
        ("a.txt", TABS, NAMED, "no header row with 'english' and '中文'"),
        ("a.txt", "english\t中文\n", NAMED, "nothing below its header"),
        ("a.txt", "english\t中文\t中文\na\tb\tc\n", NAMED, "several columns named '中文'"),
        ("a.txt", TABS + "a" * 501 + "\tb", {}, "line 4 has 501 characters"),
        ("a.txt", TABS + "a" * 200_000 + "\tb", {}, "line 4: .*far too long"),
        ("a.csv", COMMAS + '"open,b\nc,d\n', {}, "line 4: a quotation is left open"),
        ("a.csv", "Ja, gut;Yes\nNein, nie;No;sure\n", {}, "give --delimiter"),
        ("a.csv", "en,de\nYes, please,Ja, bitte\n", {}, "line 2 has 4 cells, but line 1 has 2"),
        ("a.csv", ROWS + "Yes, please,Ja\n", {}, "line 4 has 3 cells, but line 1 has 2"),
        ("a.tsv", TABS + "Hi\tthere\tHallo du\n", {}, "line 4 has 3 cells, but line 1 has 2"),
        ("a.txt", "Hi\tthere\tHallo du\n" + TABS, {}, "line 1 has 3 cells, but line 2 has 2"),
        ("a.tsv", "en\tde\nHi\tthere\tHallo\n", columns("1", "2"), "line 2 has 3 cells"),
        (
            "a.txt",
            CREDITED + "Hi\tthere\tHallo\tCC 1\n",
            {},
            "line 4 has 4 cells, but line 1 has 3",
        ),
        ("a.txt", CREDITED + "No translation\tCC 1\n", {}, "3 cells, but line 4 has 2"),
        ("a.csv", "id,en,de\n" + IDS, {}, "'id', 'en'.*--source-column 2 --target-column 3"),
        ("a.csv", "id,en,de\n" + IDS, {"target_column": "de"}, "which two columns"),
        ("a.csv", ",en,de\n" + IDS, {}, "--source-column 2 --target-column 3"),
        ("a.csv", "1,Room 1,Raum 1\n2,Room 2,Raum 2\n", {}, "which two columns"),
        ("a.csv", "en,de,fr\nYes,Ja,Oui\n", {}, "which two columns"),
        ("a.csv", "English,Twi\nwater,nsuo\n", {}, "line 1 could be a header.*--skip-rows 1 "),
        ("a.csv", "Mine,Theirs\n" + ROWS, {}, "line 1 could be a header"),
        ("a.csv", "n,a,b\n1,cat,Katze\n", columns("2", "3"), "line 1 could be a header"),
        ("a.csv", "Saved,today\nen,de\n" + ROWS, {}, "line 2 could be a header"),
        ("a.xlsx", "PK\x03\x04\0", {}, "save it as CSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(read, name, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(name, text, **options)


def assert_no_leak(pairs):
    training, dev = hold_out(pairs)
    assert training and dev and sorted(training + dev) == sorted(pairs)
    assert not {text for p in training for text in p[:2]} & {text for p in dev for text in p[:2]}
    return dev


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(50, 110)), min_size=1, max_size=80))
def test_no_held_out_sentence_is_trained_on(links):
    assert_no_leak([Pair(str(a), str(b), n) for n, (a, b) in enumerate([*links, ("x", "y")])])


def test_pairs_that_are_all_linked_cannot_be_split():
    with pytest.raises(ValueError, match="--dev"):
        hold_out([Pair("a", "x", 1), Pair("b", "x", 2), Pair("b", "y", 3)])


def test_tatoeba_is_read_whole_and_split_without_a_leak(data):
    pairs = read_pairs(data / "tatoeba" / "cmn-train.txt", "2", "1")
    assert sum(pair.target.startswith('"') for pair in pairs) == 80
    assert len(pairs) == 26819 and len(assert_no_leak(pairs)) == 500


def test_batches_hold_each_example_once_within_the_budget():
    random = np.random.default_rng(0)
    lengths = [*random.integers(1, 30, (500, 2)), (300, 2)]
    examples = [([n] * source, [n] * target) for n, (source, target) in enumerate(lengths)]
    epochs = [batches_by_length(examples, 200, random) for _ in range(3)]
    assert len({len(batches) for batches in epochs}) == 1 and epochs[0] != epochs[1]
    assert sorted(example for batch in epochs[0] for example in batch) == examples
    for batch in epochs[0]:
        row = sum(max(len(example[side]) + 1 for example in batch) for side in (0, 1))
        assert len(batch) == 1 or len(batch) * row <= 200
