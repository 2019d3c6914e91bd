"""The API reference as Markdown, from the docstrings: a page for each subject."""

import inspect
import re
import textwrap
from typing import Unpack, get_args, get_origin

import numpy as np

from tests.public_names import everything, is_ours, signature

from . import numpy_reference, op_reference

NAMES = {name.removeprefix("tinygrad_edu."): thing for name, thing in everything()[1:]}
ANY_ARGUMENTS = re.compile(r"\((self, )?\*\w+, \*\*\w+\)")
# A name goes to the last subject that matches the start of the name, or of its source's module.
SUBJECTS = {
    "Functions of tensors": "",
    "Tensor": "Tensor$|Size$",
    "Making and saving tensors": r"engine\.(creation|sampling)|ops\.(random|dtypes)|serialization"
    r"|(bool|double|dtype|e|[fi]info|float\d*|inf|long|nan|pi|u?int\d*)$",
    "Gradients and transforms": r"transforms|autograd|func\b|no_grad|\w+_(grad|mode|anomaly)"
    r"|is_grad_enabled|set_grad_enabled|fused|unfused|profile|\w*scan$|utils\.checkpoint",
    "Writing and testing ops": r"ops\.(op|families|results)$|testing",
    "Linear algebra": "linalg",
    "Distributions": "distributions",
    "Layers": r"nn\b",
    "Modules and parameters": r"nn\.(Module|Sequential|\w*Parameter|init|utils)",
    "Activations and losses": r"nn\.(activations|\w+Loss$)",
    "Convolution and pooling": r"nn\.\w*(Conv|Pool|Upsample)",
    "Recurrent layers": r"nn\.(RNN|LSTM|GRU|utils\.rnn)",
    "Attention and Transformers": r"nn\.(\w*[aA]ttention|Transformer|KVCache)",
    "Layers as functions": r"nn\.functional",
    "Optimizers": "optim",
    "Data and workers": r"utils($|\.data)|distributed|nn\.parallel",
    "Study tools and labs": "study|labs",
    "Models": "models",
    "For PyTorch's programs": r"porting|backends|device$|utils\.(benchmark|tensorboard)",
}


def subject(name, thing):
    homes = [name, getattr(thing, "__module__", "").removeprefix("tinygrad_edu.")]
    return [title for title, start in SUBJECTS.items() if any(re.match(start, h) for h in homes)][
        -1
    ]


def directive(head, *lines):
    kind, _, argument = head.partition(" ")
    fence = ":" * (4 if kind == "py:class" else 3)  # which holds its methods
    return "\n".join(["", f"{fence}{{{kind}}} {argument}", *lines, fence, ""])


def find(word, name):
    """The public name that `word` stands for in the docstring of `name`, if any."""
    near = [f"{name.rpartition('.')[0]}.{word}", word.replace("F.", "nn.functional.")]
    is_argument = re.search(rf"\b{re.escape(word)}\b", signature(NAMES[name]))
    return next((path for path in near if path in NAMES and path != name and not is_argument), None)


def constructor_texts(cls):
    """The docstring of each `__init__`, its own or a base's, whose every argument it takes."""
    made = [base for base in cls.__mro__ if inspect.isfunction(vars(base).get("__init__"))]
    return [
        inspect.getdoc(base.__init__)
        for base in made
        if base.__init__.__doc__
        if inspect.signature(base).parameters.keys() <= inspect.signature(cls).parameters.keys()
    ]


def text(name):
    """Its docstring, then its constructor's, and that of the function that it begins by naming."""
    thing = NAMES[name]
    if isinstance(thing, np.dtype | float):
        return f"`{thing!r}`, as in NumPy."
    if isinstance(thing, bool):
        return f"`{thing}` at first. A program may set it, to no effect."
    if not is_ours(thing):
        return f"NumPy's `{name}`." if thing is getattr(np, name, None) else ""
    parts = [inspect.getdoc(thing) or ""]
    if (word := re.fullmatch(r"`([\w.]+)`.*", parts[0])) and (behind := find(word[1], name)):
        parts.append(textwrap.indent(f"`{word[1]}`: {text(behind)}", "> ", lambda _: True))
    if inspect.isclass(thing):
        parts += constructor_texts(thing)[:1]
    if get_origin(options := getattr(thing, "__annotations__", {}).get("options")) is Unpack:
        keywords = ", ".join(get_args(options)[0].__annotations__)
        parts.append(f"The `options` are the keywords `{keywords}`.")
    return "\n\n".join(parts)


def markdown(name):
    """Public names become links, and the lines below "Args:" a list of definitions."""

    def link(match):
        path = find(match[1], name)
        return f"{{py:obj}}`{match[1]} <tg.{path}>`" if path else match[0]

    def definitions(match):
        return re.sub(r"(?m)^(\S.*?): ", r"\n`\1`\n: ", textwrap.dedent(match[2]))

    linked = re.sub(r"`([^`]+)`", link, text(name))
    return re.sub(r"(?m)^(Args|Attributes):\n((?: {4}.*\n?)+)", definitions, linked)


def members(name):
    """A class's, but for `extra_repr` and a `forward` that only hands its arguments on."""
    for path in (path for path in NAMES if path.startswith(f"{name}.")):
        is_plumbing = path.endswith(".extra_repr") or ANY_ARGUMENTS.fullmatch(
            signature(NAMES[path])
        )
        if NAMES[path].__doc__ or not is_plumbing:
            yield path


def entry(name, owner=None):
    thing, kind = NAMES[name], "method" if owner else "function"
    arguments = ANY_ARGUMENTS.sub("(...)", signature(thing))
    if owner and inspect.isfunction(inspect.getattr_static(NAMES[owner], name.split(".")[-1])):
        arguments = re.sub(r"^\(\w+(, /)?(, )?", "(", arguments)  # self, by whatever name
    if inspect.isclass(thing):
        kind = "class"
    elif not callable(thing):
        kind = "property" if owner else "data"
    inside = [entry(member, name) for member in members(name)] if kind == "class" else []
    head = f"py:{kind} {name.removeprefix(f'{owner}.')}{arguments}"
    return directive(head, ":module: tg", "", markdown(name), *inside)


def subject_pages():
    """Each subject's page, by its path."""
    parts = {title: [f"# {title}\n"] for title in SUBJECTS}
    for name, thing in NAMES.items():
        if inspect.ismodule(thing):
            parts[subject(name, thing)].append(f"## {name}\n\n{markdown(name)}\n")
        elif not inspect.isclass(NAMES.get(name.rpartition(".")[0])):
            parts[subject(name, thing)].append(entry(name))
    slugs = ("-".join(re.findall(r"[a-z]+", title.lower().replace("'", ""))) for title in parts)
    return {f"api/{slug}.md": "\n".join(page) for slug, page in zip(slugs, parts.values())}


def pages():
    """The subjects' pages, and then the lists of ops and of NumPy's calls."""
    lists = {"api/ops.md": op_reference.page(), "api/numpy-calls.md": numpy_reference.page()}
    return subject_pages() | lists
