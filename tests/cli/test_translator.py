import csv
import re
import sys
import unicodedata

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.tasks import Translator, align, grammar, seq2seq, train_translator
from tinygrad_edu.models.tasks.scores import scores
from tinygrad_edu.models.tasks.subwords import Subwords

HELD_OUT = grammar.split()[1][:30]
TINY = ["--width", 8, "--layers", 1, "--epochs", 1]


@pytest.fixture(scope="module", params=["transformer", "lstm"])
def run(request, pairs_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    sizes = {"width": 48, "layers": 1, "batch_tokens": 300, "epochs": 12, "dropout": 0}
    train_translator(pairs_file, out, model=request.param, rate=1e-2, **sizes)
    return out


@pytest.mark.parametrize("beam", [1, 4])
def test_it_translates_sentences_that_it_never_saw(run, beam):
    found = Translator.load(run).translate([chinese for chinese, _ in HELD_OUT], beam=beam)
    assert sum(ours == english for ours, (_, english) in zip(found, HELD_OUT)) >= 24


def test_one_line_out_for_each_line_in(command, run, monkeypatch):
    lines = ["", HELD_OUT[2][0], "  ", HELD_OUT[0][0], HELD_OUT[2][0], HELD_OUT[1][0] + " ", ""]
    alone = [Translator.load(run).translate(line) for line in lines]
    assert [bool(line) for line in alone] == [False, True, False, True, True, True, False]
    expected = "".join(line + "\n" for line in alone)
    windows = "".join(line + "\r\n" for line in lines)
    assert command("translate", run, "--beam", 4, *lines).out == expected
    assert command("translate", run, stdin=windows.encode("utf-8-sig")).out == expected
    monkeypatch.setattr(seq2seq, "_TOKENS_TO_DECODE_AT_ONCE", 1)
    gbk = command("translate", run, "--encoding", "gbk", stdin=windows.encode("gbk"))
    assert gbk.out == expected
    assert command("translate", run) == (0, "", "")


@pytest.mark.filterwarnings("default")
def test_unknown_characters_get_a_warning_that_names_the_line(command, run):
    status, out, err = command("translate", run, "我在看书", "我在看龘")
    assert status == 0 and len(out.splitlines()) == 2
    assert re.fullmatch(r"tinygrad-edu: warning: .*never saw.*: line 2 '龘'\n", err)
    err = command("translate", run, stdin="我在看龘\n".encode() * 5000).err
    assert err.endswith("line 3 '龘' and 4997 more\n") and len(err) < 200


def test_a_long_translation_comes_whole_and_one_without_an_end_is_named(tmp_path):
    pytest.importorskip("tokenizers")
    long, file = "abcdefghijklmnopqrstuvwxyz", tmp_path / "pairs.txt"
    file.write_text(f"长\t{long}\n", "utf-8")
    sizes = {"width": 16, "epochs": 40, "rate": 0.03, "dropout": 0, "word_dropout": 0}
    train_translator(file, tmp_path / "run", dev=file, model="lstm", **sizes)
    translator = Translator.load(tmp_path / "run")
    assert translator.translate("长") == align(translator, "长").translation == long
    translator.extra_tokens = 0
    with pytest.warns(UserWarning, match="cut short: line 2$"):
        assert translator.translate(["", "长"]) == ["", long[:13]]


@pytest.mark.parametrize(
    ("text", "tokenizer"),
    [
        ("ฉันกำลังอ่านหนังสือ", "char"),
        ("わたしはねこです", "char"),
        ("私は本を読んでいます", "char"),
        ("我在看书", "zh"),
        ("나는 지금 책을 읽고 있다", "13a"),
        ("two cats", "13a"),
    ],
)
def test_a_perfect_translation_scores_100_in_any_script(text, tokenizer):
    pytest.importorskip("sacrebleu")
    bleu, chrf = scores([text], [unicodedata.normalize("NFD", text)])
    assert bleu.startswith("BLEU 100.0") and f"tok:{tokenizer}|" in bleu and "chrF 100.0" in chrf


def test_bad_requests_give_one_line(refused, run):
    assert "line 2 has 501 characters" in refused("translate", run, "我", "书" * 501)
    assert "--encoding" in refused("translate", run, stdin="我在看书".encode("gbk"))
    assert "from 1 to 32" in refused("translate", run, "我", "--beam", 10**9)
    assert "holds a translator" in refused("generate", run)


@pytest.mark.filterwarnings("ignore:no installed font")
def test_attention_is_drawn_for_one_sentence(command, refused, run, tmp_path):
    pytest.importorskip("matplotlib")
    picture, flags = tmp_path / "maps.png", ["translate", run, "--attention"]
    assert "one sentence, but got 2" in refused(*flags, picture, "我", "你")
    assert "blank" in refused(*flags, picture, " ")
    assert not picture.exists()
    result = command(*flags, picture, stdin="我在看书\n".encode())
    assert result == command("translate", run, "我在看书")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_attention_maps_are_those_of_the_steps_that_chose_the_tokens(run):
    translator = Translator.load(run)
    with nn.record_attention() as calls:
        translation = translator.translate("我在看书", beam=1)
    found = align(translator, "我在看书", beam=1)
    assert found.translation == translation == " ".join(found.target[:-1])
    assert "".join(found.source) == "我在看书<end>" and found.target[-1] == "<end>"
    steps = [weights[0] for module, weights in calls if module is calls[-1].module]
    *_, weights = found.maps.values()
    assert weights.shape == (4, len(found.target), len(found.source))
    assert weights.numpy() == pytest.approx(tg.cat(steps, 1).numpy(), abs=1e-5)
    assert align(translator, "我在看书吗").target[-3:] == [" ", "?", "<end>"]


def test_evaluate_reports_what_sacrebleu_does(command, run, tmp_path):
    sacrebleu = pytest.importorskip("sacrebleu")
    references = [english.replace("a book", "the book") for _, english in HELD_OUT]
    rows = "".join(f"{english}\t{zh}\n" for (zh, _), english in zip(HELD_OUT, references))
    (tmp_path / "test.txt").write_text(rows, "utf-8")
    columns = ["--source-column", 2, "--target-column", 1]
    bleu, chrf = command("evaluate", run, tmp_path / "test.txt", *columns).out.splitlines()
    found = Translator.load(run).translate([chinese for chinese, _ in HELD_OUT])
    assert bleu.startswith(f"BLEU {sacrebleu.corpus_bleu(found, [references]).score:.1f}  nrefs:1|")
    assert chrf.startswith(f"chrF {sacrebleu.corpus_chrf(found, [references]).score:.1f}  nrefs:1|")


@pytest.mark.filterwarnings("ignore:the model (never saw|found no end)")
def test_the_other_direction_keeps_its_columns_and_scores_chinese(command, pairs_file, tmp_path):
    columns = ["--source-column", 2, "--target-column", 1]
    status, _, err = command("train-translator", pairs_file, "--out", tmp_path, *columns, *TINY)
    assert status == 0 and "(epoch 1 of 1)" in err and err.count(" -> ") == 1 + 3
    chinese, english = grammar.split()[0][0]
    assert (
        err.startswith("380 pairs to train on") and f"line 1:\n    {english} -> {chinese}\n" in err
    )
    assert "tok:zh" in command("evaluate", tmp_path, pairs_file, "--beam", 1).out


def test_the_best_weights_are_kept_not_the_last(pairs_file, tmp_path):
    (tmp_path / "dev.txt").write_text("我在看书\tTV TV noodles at I\n", "utf-8")
    sizes = {"width": 16, "layers": 1, "batch_tokens": 500, "epochs": 4, "rate": 1e-2}
    _, loss = train_translator(pairs_file, tmp_path / "run", dev=tmp_path / "dev.txt", **sizes)
    with open(tmp_path / "run" / "metrics.csv") as file:
        losses = [float(row["dev_loss"]) for row in csv.DictReader(file) if row["dev_loss"]]
    assert len(losses) == 4 and loss == pytest.approx(min(losses)) and loss < losses[-1]


def test_a_spreadsheet_trains_the_same_model(command, pairs_file, tmp_path):
    with open(tmp_path / "sheet.csv", "w", encoding="utf-16", newline="") as file:
        rows = [line.split("\t")[::-1] for line in pairs_file.read_text("utf-8").splitlines()]
        csv.writer(file, delimiter=";").writerows([["My words"], [], ["English", "中文"], *rows])
    layout = ["--source-column", "中文", "--target-column", "english", "--encoding", "utf-16"]
    command("train-translator", pairs_file, "--out", tmp_path / "a", *TINY)
    command("train-translator", tmp_path / "sheet.csv", "--out", tmp_path / "b", *TINY, *layout)
    clean, saved = (next(tmp_path.glob(f"{name}/*/weights.safetensors")) for name in "ab")
    assert clean.read_bytes() == saved.read_bytes() and tg.load(clean)


@pytest.mark.parametrize("text", ['"Hi," he said. <end> <pad> (3.5%)', "你好，世界！", "don't"])
def test_subwords_give_the_text_back(text):
    pytest.importorskip("tokenizers")
    subwords = Subwords.from_json(Subwords.learn([text] * 2, 100).to_json())
    (ids,) = subwords.encode([text])
    assert subwords.decode(ids) == text and min(ids) > 3


def test_a_tab_can_be_typed_as_the_help_shows_it(command, pairs_file, tmp_path):
    flags = ["--delimiter", r"\t", "--out", tmp_path, *TINY]
    assert command("train-translator", pairs_file, *flags).status == 0


def test_a_missing_extra_says_what_to_install(refused, pairs_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert 'pip install -e ".[text]"' in refused("train-translator", pairs_file, "--out", tmp_path)
