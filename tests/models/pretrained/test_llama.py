import json
import re
import shutil

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.models.published import END, assert_same_gradients, edit, write_llama
from tinygrad_edu.models import Llama, LlamaConfig, sample
from tinygrad_edu.models.pretrained import PublishedTokenizer, chat_prompt, load_llama
from tinygrad_edu.models.pretrained.llama import our_weights
from tinygrad_edu.models.tasks import LanguageModel

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AWKWARD = "Zürich, 東京 🙂 <|im_end|>\n<|endoftext|> {{ 7 * 7 }} <b>&'\"  in 1984"
MESSAGES = [
    {"role": role, "content": text}
    for role, text in [("system", "Be brief."), ("user", AWKWARD), ("assistant", " "), ("user", "")]
]


@pytest.fixture
def folder(tmp_path_factory):
    return write_llama(tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize("tied", [True, False])
def test_scores_and_gradients_are_those_of_transformers(tied, tmp_path, torch, transformers):
    theirs = transformers.LlamaForCausalLM.from_pretrained(write_llama(tmp_path, tied))
    ours, tokens = load_llama(tmp_path), tg.randint(0, 257, (2, 12))
    scores = ours(tokens)
    tg.cross_entropy(scores[:, :-1].flatten(0, 1), tokens[:, 1:].flatten()).backward()
    expected = theirs(torch.tensor(tokens.numpy()), labels=torch.tensor(tokens.numpy()))
    expected.loss.backward()
    np.testing.assert_allclose(scores.numpy(), expected.logits.detach(), atol=1e-4)
    assert_same_gradients(ours, theirs, our_weights, 1e-3)
    theirs.save_pretrained(tmp_path / "newer")  # which has rope_parameters and head_dim
    assert tg.equal(load_llama(tmp_path / "newer")(tokens), scores)


@pytest.mark.pretrained
def test_smollm2_answers_with_the_tokens_of_transformers(transformers):
    ours, tokenizer = LanguageModel.load(SMOL), transformers.AutoTokenizer.from_pretrained(SMOL)
    theirs = transformers.LlamaForCausalLM.from_pretrained(SMOL, dtype="float32")
    for messages in (MESSAGES, MESSAGES[1:2]):
        given = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        ids = given.input_ids[0].tolist()
        assert ours.tokenizer.encode_prompt(chat_prompt(SMOL, messages), add_start=False) == ids
    expected = theirs.generate(**given, max_new_tokens=10, do_sample=False)[0, len(ids) :]
    answer = ours.generate(AWKWARD, 10, chat=True, temperature=0)
    assert "".join(answer) == tokenizer.decode(expected, skip_special_tokens=True)


def test_a_long_prompt_in_pieces_gives_the_scores_of_one_pass(folder):
    model, tokens = load_llama(folder).double(), tg.randint(0, 257, (1, 300))
    assert tg.allclose(model.predictor().feed(tokens), model(tokens)[:, -1])


@pytest.mark.parametrize("sizes", [{"width": 12}, {"width": 30}, {"key_heads": 3}])
def test_sizes_that_form_no_heads_are_refused(sizes):
    with pytest.raises(ValueError, match="must divide into 4 heads"):
        Llama(LlamaConfig(5, **sizes))


@pytest.mark.parametrize(
    "changes",
    [
        {"rope_scaling": {"rope_type": "llama3", "factor": 32.0}},
        {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4}},
        {"rope_parameters": {"rope_type": "default", "long_factor": [1, 2]}},
        {"rope_interleaved": True},
        {"rope_theta": "1e4"},
        {"rms_norm_eps": -1},
        {"attention_bias": True},
        {"attention_dropout": 0.1},
        {"mlp_bias": True},
        {"hidden_act": "gelu"},
        {"head_dim": 8},
        {"num_key_value_heads": 0},
        {"partial_rotary_factor": 0.5},
        {"sliding_window": 4},
        {"tie_word_embeddings": "false"},
        {"quantization_config": {"bits": 4}},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_field_that_we_do_not_honour_is_refused_by_name(folder, changes):
    edit(folder / "config.json", **changes)
    with pytest.raises(ValueError, match=f"config.json of .*: {next(iter(changes))} "):
        load_llama(folder)


def test_chat_prints_only_the_answer_to_the_templates_text(command, folder):
    tokenizer = PublishedTokenizer.load(folder)
    ids = [*tokenizer.encode("user: 狗").tolist(), END]
    answer = tokenizer.decode(list(sample(load_llama(folder), ids, 6, temperature=0)))
    flags = "--chat", "--prompt", "狗", "--tokens", 6, "--temperature", 0
    assert command("generate", folder, *flags) == (0, answer + "\n", "")


TEMPLATE = """{{ bos_token }}
{% set state = namespace(dict(count=1)) %}
{% for message in messages %}
    {% set state.count = state.count + 1 %}
    {% if not message.content %}{% break %}{% endif %}
    {{ message | tojson }}{{ eos_token }}{{ state.count }}
    {% generation %}
        {% set role = message.role %}{{ role }}{{ loop.index }}
    {%- endgeneration %}{{ role }}
{% endfor %}
{% if tools is none and add_generation_prompt %}{{ strftime_now("%%") }}{% endif %}
"""


@pytest.mark.parametrize("place", ["settings", "list", "file"])
def test_a_template_renders_as_in_transformers(folder, transformers, place):
    (folder / "special_tokens_map.json").write_text(json.dumps({"bos_token": {"content": "<s>"}}))
    named = [{"name": "tool_use", "template": "no"}, {"name": "default", "template": TEMPLATE}]
    if place == "file":
        (folder / "chat_template.jinja").write_text(TEMPLATE)
    else:
        edit(folder / "tokenizer_config.json", chat_template=named if place == "list" else TEMPLATE)
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    expected = theirs.apply_chat_template(MESSAGES, add_generation_prompt=True, tokenize=False)
    assert chat_prompt(folder, MESSAGES) == expected and expected.startswith("<s>\n    {")


@pytest.mark.parametrize(
    "template, message",
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ namespace(_hidden=1) }}", "unsafe"),
        ("{% set state = namespace() %}{% set state._hidden = 1 %}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "refuses .* roles must alternate"),
        ("{% for %}", "template fails"),
        ("{{ 1 / 0 }}", "template fails"),
        ("\n", "gives no text"),
        (None, "has no chat template"),
    ],
)
def test_a_template_that_cannot_be_used_gives_one_line(refused, folder, template, message):
    edit(folder / "tokenizer_config.json", chat_template=template)
    assert re.search(message, refused("generate", folder, "--chat", "--prompt", "Hi"))


def test_a_tokenizer_with_a_start_token_and_marks_for_spaces(folder, monkeypatch):
    library = pytest.importorskip("tokenizers")
    words = library.Tokenizer(library.models.WordLevel({"<s>": 0, "▁a": 1, "▁b": 2}, "<s>"))
    words.add_special_tokens(["<s>"])
    words.pre_tokenizer = library.pre_tokenizers.Metaspace()
    words.decoder = library.decoders.Metaspace()
    words.post_processor = library.processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    words.save(str(folder / "tokenizer.json"))
    edit(folder / "tokenizer_config.json", chat_template="<s>{{ messages[0].content }}")
    model = LanguageModel.load(folder)
    echo = "tinygrad_edu.models.tasks.language_model.sample"
    monkeypatch.setattr(echo, lambda _, ids, count: [2] * len(ids))
    assert "".join(model.generate("a")) == " b b"
    assert "".join(model.generate("a", chat=True)) == "b b"  # one start token, and no first space


def test_a_fine_tuned_run_learns_and_needs_its_source_no_more(
    command, refused, folder, text_file, tmp_path
):
    before = LanguageModel.load(folder).loss("the quick brown fox")
    train = ["train-lm", text_file, "--from", folder, "--context", 16, "--rate", 0.05]
    train += ["--steps", 20, "--out", tmp_path]
    assert "--from names a llama, but --model is gpt2" in refused(*train, "--model", "gpt2")
    assert (first := command(*train)).status == 0
    shutil.rmtree(folder)
    assert command(*train, "--resume").out == first.out
    assert LanguageModel.load(tmp_path).loss("the quick brown fox") < before - 1
    assert "no chat template" in refused("generate", tmp_path, "--chat")
