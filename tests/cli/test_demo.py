import re

from tinygrad_edu.models.tasks import counting, grammar


def test_the_demo_s_models_learn(command, tmp_path):
    status, out, _ = command("demo", "--explain", tmp_path / "demo.html")
    assert status == 0
    assert "loss = 3.0388" in out
    assert len(re.findall(r"accuracy 100% for n = 1 to 10", out)) == 2
    rnn, lstm = map(int, re.findall(r"(\d+)% for n = 11 to 20", out))
    assert rnn <= 60 and lstm >= 90
    assert "我在看书 -> I am reading a book\n" in out
    assert int(re.search(r"held-out accuracy (\d+)%", out)[1]) >= 95
    page = (tmp_path / "demo.html").read_text("utf-8")
    assert re.findall("chooses “(.*?)”", page) == ["I", "am", "reading", "a", "book", "&lt;end&gt;"]


def test_held_out_sentences_are_never_trained_on():
    training, held_out = grammar.split()
    assert held_out[0] == ("我在看书", "I am reading a book")
    for side in (0, 1):
        assert not {pair[side] for pair in training} & {pair[side] for pair in held_out}


def test_a_model_that_has_not_learned_to_count_scores_badly():
    assert counting.accuracy(counting.learn_to_count("lstm", steps=1), range(1, 11)) <= 0.1
