"""The API reference as Markdown, from the docstrings: a page for each subject."""

import inspect
import re
import textwrap

from tests.public_names import everything, signature, text

# A name goes to the last subject that matches the start of the name, or of its source's module.
SUBJECTS = {
    "Functions of tensors": "",
    "Tensor": "Tensor$|Size$",
    "Making and saving tensors": r"engine\.(creation|sampling)|ops\.(random|dtypes)|serialization"
    r"|(bool|double|dtype|e|[fi]info|float\d*|inf|long|nan|pi|u?int\d*)$",
    "Gradients and transforms": r"transforms|autograd|func\b|no_grad|\w+_(grad|mode|anomaly)"
    r"|is_grad_enabled|set_grad_enabled|unfused|profile|utils\.checkpoint",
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
    "Data and workers": r"utils$|utils\.data|distributed|nn\.parallel",
    "Study tools and labs": "study|labs",
    "Models": "models",
    "For PyTorch's programs": r"porting|backends|device$",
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


def markdown(docstring):
    """The indented lines below "Args:" or "Attributes:" become a list of definitions."""

    def definitions(match):
        return re.sub(r"(?m)^(\S.*?): ", r"\n`\1`\n: ", textwrap.dedent(match[2]))

    return re.sub(r"(?m)^(Args|Attributes):\n((?: {4}.*\n?)+)", definitions, docstring)


def entry(name, thing, members=(), kind="function"):
    arguments = signature(thing)
    if kind == "method" and inspect.isfunction(thing):
        arguments = re.sub(r"^\(\w+(, /)?(, )?", "(", arguments)  # self, by whatever name
    if inspect.isclass(thing):
        kind = "class"
    elif not callable(thing):
        kind = "property" if isinstance(thing, property) else "data"
    head = f"py:{kind} {name}{arguments}"
    return directive(head, ":module: tg", "", markdown(text(thing)), *members)


def pages():
    """Each subject's page, by its path."""
    names = {name.removeprefix("tinygrad_edu."): thing for name, thing in everything()[1:]}
    entries = {title: [f"# {title}\n"] for title in SUBJECTS}
    for name, thing in names.items():
        if inspect.ismodule(thing):
            entries[subject(name, thing)].append(f"## {name}\n\n{text(thing)}\n")
        elif not inspect.isclass(names.get(name.rpartition(".")[0])):
            members = [
                entry(member, found, kind="method")
                for path, found in names.items()
                if (member := path.removeprefix(f"{name}.")) not in (path, "extra_repr")
            ]
            entries[subject(name, thing)].append(entry(name, thing, members))
    slugs = ("-".join(re.findall(r"[a-z]+", title.lower().replace("'", ""))) for title in entries)
    return {f"api/{slug}.md": "\n".join(parts) for slug, parts in zip(slugs, entries.values())}
