"""Format a conversation as the single text that a chat model was trained to continue."""

import json
import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

from tinygrad_edu.extras import import_extra

from .files import TOKENIZER_CONFIG, ModelFiles

TEMPLATE = "chat_template.jinja"
OLD_TOKENS = "special_tokens_map.json"
Messages = Sequence[dict[str, str]]  # each has a "role", such as "user", and a "content"


def chat_prompt(source: str | os.PathLike[str], messages: Messages) -> str:
    """Format the messages with the model's chat template, up to the start of the answer.

    The template runs in Jinja's sandbox, which keeps it from files and from Python's internals, but
    does not limit time or memory. As in transformers, a special token in a message counts as that
    token. A fine-tuned run has a template only if it started from a model on the hub.
    """
    if not messages or not all({"role", "content"} <= set(message) for message in messages):
        raise ValueError(f"expected dicts with a 'role' and a 'content', but got {messages!r}")
    plain = json.loads(json.dumps(messages))  # so that the template gets no object's methods
    files = ModelFiles(source)
    settings = _settings(files, TOKENIZER_CONFIG)
    if "added_tokens_decoder" not in settings:  # transformers treats this as an older format
        settings |= _settings(files, OLD_TOKENS)
    if not files.has(TEMPLATE) and not settings.get("chat_template"):
        raise ValueError(f"{source} has no chat template: it can only continue a text")
    with files.reading(TEMPLATE if files.has(TEMPLATE) else TOKENIZER_CONFIG) as path:
        template = path.read_text("utf-8-sig") if files.has(TEMPLATE) else _template(settings)
        tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        if not (text := _render(template, messages=plain, **tokens)).strip():
            raise ValueError("its chat template gives no text")
    return text


def _settings(files: ModelFiles, name: str) -> dict[str, Any]:
    if not files.has(name):
        return {}
    with files.json(name) as content:
        return {**content}


def _template(settings: dict[str, Any]) -> str:
    template = settings["chat_template"]
    if isinstance(template, list):  # one for each use, such as calling tools
        return {each["name"]: each["template"] for each in template}["default"]
    return template


def _render(template: str, **variables: Any) -> str:
    """Render the template in Jinja's sandbox, because it is code from an untrusted source."""
    library = import_extra("jinja2.utils", "pretrained")

    class Namespace(library.Namespace):  # type: ignore[name-defined, misc]
        """A namespace that, unlike Jinja's, stops a template from setting private attributes."""

        def __init__(self, /, *args: Any, **kwargs: Any) -> None:
            super().__init__()
            for name, value in dict(*args, **kwargs).items():
                self[name] = value

        def __setitem__(self, name: str, value: Any) -> None:
            if name.startswith("_"):
                raise ValueError(f"its chat template sets {name}, which is unsafe")
            super().__setitem__(name, value)

    class Generation(import_extra("jinja2.ext", "pretrained").Extension):  # type: ignore[misc]
        """`{% generation %}` marks the assistant's words for training. They stay in the text."""

        tags = frozenset({"generation"})

        def parse(self, parser: Any) -> Any:
            line = next(parser.stream).lineno
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            return import_extra("jinja2.nodes", "pretrained").Scope(body, lineno=line)

    def refuse(message: str) -> NoReturn:
        raise ValueError(f"its chat template refuses these messages: {message}")

    jinja = import_extra("jinja2.sandbox", "pretrained").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", Generation]
    )
    # Templates get the same helpers as in transformers. Jinja's own tojson would escape < and >.
    jinja.filters["tojson"] = lambda x, **style: json.dumps(x, **{"ensure_ascii": False} | style)
    jinja.globals |= {"raise_exception": refuse, "strftime_now": lambda f: f"{datetime.now():{f}}"}
    jinja.globals |= {"add_generation_prompt": True, "tools": None, "documents": None}
    jinja.globals |= {"namespace": Namespace, "dict": lambda *args, **kwargs: dict(*args, **kwargs)}
    try:
        return jinja.from_string(template).render(variables)
    except (import_extra("jinja2", "pretrained").TemplateError, ArithmeticError) as error:
        raise ValueError(f"its chat template fails: {error}") from error
