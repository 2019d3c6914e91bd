import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinygrad_edu.models.tasks.pairs import Pair, hold_out, read_pairs
from tinygrad_edu.models.tasks.seq2seq import batches_by_length

PAIRS = [('"Hi," I said.', "你好"), ("Yes, yes; no.", "是，不是。"), ('" is a mark', "引号")]
TABS = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
COMMAS = '"""Hi,"" I said.",你好\n"Yes, yes; no.",是，不是。\n""" is a mark",引号\n'
SEMICOLONS = '"""Hi,"" I said.";你好\n"Yes, yes; no.";是，不是。\n""" is a mark";引号\n'
NAMED = {"columns": ("english", "中文")}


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
        ("a.csv", COMMAS, ","),
        ("A.CSV", SEMICOLONS, ";"),
        ("a.csv", SEMICOLONS.replace('";', '"\t'), "\t"),
    ],
    ids=["txt", "tsv", "commas", "semicolons", "csv with tabs"],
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
    ],
)
def test_files_as_people_save_them(read, name, text, delimiter, save, options):
    assert read(name, save(text, delimiter), **options) == PAIRS


def test_a_line_break_in_a_cell_is_a_space_and_later_lines_keep_their_numbers(read):
    assert read("a.csv", '"one\ntwo",a\n') == [("one two", "a")]
    with pytest.raises(ValueError, match="line 3: column 2"):
        read("a.csv", '"one\ntwo",a\nthree\n')


def test_cells_that_a_spreadsheet_quoted_between_tabs_stay_text_with_a_warning(read):
    with pytest.warns(UserWarning, match="line 2 looks quoted by a spreadsheet"):
        assert read("a.txt", 'a\tb\n"Say ""hi""."\tc\n')[1] == ('"Say ""hi""."', "c")
    assert read("a.txt", '"Why?" "Because."\tc\n') == [('"Why?" "Because."', "c")]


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
        ("a.txt", TABS, {"columns": ("1", "3")}, "line 1: column 3 is missing"),
        ("a.txt", TABS, {"columns": ("0", "1")}, "counted from 1"),
        ("a.txt", TABS, {"columns": ("2", "2")}, "two different columns"),
        ("a.txt", TABS, NAMED, "no header row with 'english' and '中文'"),
        ("a.txt", "english\t中文\n", NAMED, "nothing below its header"),
        ("a.txt", "english\t中文\t中文\na\tb\tc\n", NAMED, "several columns named '中文'"),
        ("a.txt", TABS + "a" * 501 + "\tb", {}, "line 4 has 501 characters"),
        ("a.txt", TABS + "a" * 200_000 + "\tb", {}, "line 4: .*far too long"),
        ("a.csv", COMMAS + '"open,b\nc,d\n', {}, "line 4: a quotation is left open"),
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
    pairs = read_pairs(data / "tatoeba" / "cmn-train.txt", ("2", "1"))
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
