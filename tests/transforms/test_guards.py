"""A program replays only while all that its Python read is unchanged."""

import bdb
import cProfile
import gc
import io
import pstats
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.extended_transformer import Transformer, TransformerConfig
from tinygrad_edu.models.llama import Llama, LlamaConfig
from tinygrad_edu.models.recurrent_lm import RecurrentConfig, RecurrentLM
from tinygrad_edu.nn import functional as F
from tinygrad_edu.transforms.tracing.guards import Watcher

IMPORTS = """
import argparse, collections, contextlib, contextvars, copy, dataclasses, datetime, enum, functools
import itertools, math, operator, os, random, sys, threading, time, types, weakref
import numpy as np, tinygrad_edu as tg
class C: pass
"""


@pytest.fixture(autouse=True)
def without_other_libraries_copiers(monkeypatch):
    """`deepcopy` reads this table. Other tests' imports may add functions that no guard knows."""
    monkeypatch.setattr("copy.dispatch_table", {})


SETTINGS = "a = C(); a.t = 2.; name = 't'"

# The set-up, an expression that reads it, and a change that gives the expression another value.
READS = {
    "global": ("k = 2.", "k", "k = 3."),
    "Namespace": ("a = argparse.Namespace(t=2.)", "a.t", "a.t = 3."),
    "SimpleNamespace": ("a = types.SimpleNamespace(t=2.)", "len(repr(a))", "a.t = 3.25"),
    "dataclass": ("@dataclasses.dataclass\nclass D: t: float = 2.\na = D()", "a.t", "a.t = 3."),
    "asdict": (
        "@dataclasses.dataclass\nclass D: t: list\na = D([2.])",
        "dataclasses.asdict(a)['t'][0]",
        "a.t[0] = 3.",
    ),
    "namedtuple": ("a = collections.namedtuple('N', 't')([2.])", "a.t[0]", "a.t[0] = 3."),
    "enum": ("E = enum.Enum('E', 'A B'); a = E.A", "a.value + (a is E.B)", "a = E.B"),
    "slots": ("class S: __slots__ = 't',\na = S(); a.t = 2.", "a.t", "a.t = 3."),
    "deque": ("a = collections.deque([2.])", "a[-1]", "a.append(3.)"),
    "set": ("a = {1}", "len(a)", "a.add(2)"),
    "nested containers": ("a = {'k': ([2.],)}", "a['k'][0][0]", "a['k'][0][0] = 3."),
    "UserDict": ("a = collections.UserDict(t=2.)", "a['t']", "a['t'] = 3."),
    "key order": ("a = {2: 0, 3: 0}", "next(iter(a))", "a[2] = a.pop(2)"),
    "OrderedDict": (
        "a = collections.OrderedDict({2: 0, 3: 0})",
        "next(iter(a))",
        "a.move_to_end(2)",
    ),
    "key type": ("a = {1: 0}", "len(str(next(iter(a))))", "a.clear(); a[1.] = 0"),
    "key name": ("a = {'t': 2.}", "a.get('t', 3.)", "a['u'] = a.pop('t')"),
    "view of a dict": ("d = {'t': 2.}; a = d.values()", "sum(a)", "d['t'] = 3."),
    "sign of zero": ("k = 0.", "math.copysign(1, k)", "k = -0."),
    "class attribute": ("C.t = 2.", "C.t", "C.t = 3."),
    "inherited": ("C.t = 2.\nclass D(C): pass\na = D()", "a.t", "C.t = 3."),
    "hidden by a subclass": ("C.t = 2.\nclass D(C): pass", "D.t", "D.t = 3."),
    "hidden by the object": ("C.t = 2.; a = C()", "a.t", "a.t = 3."),
    "method": ("C.m = lambda s: 2.; a = C()", "a.m()", "C.m = lambda s: 3."),
    "method of the object": ("C.m = lambda s: 2.; a = C()", "a.m()", "a.m = lambda: 3."),
    "special method": ("C.__len__ = lambda s: 2; a = C()", "len(a)", "C.__len__ = lambda s: 3"),
    "new special method": ("a = C()", "1 + bool(a)", "C.__len__ = lambda s: 0"),
    "class of the object": (
        "C.m = lambda s: 2.\nclass D: m = lambda s: 3.\na = C()",
        "a.m()",
        "a.__class__ = D",
    ),
    "property": ("k = 2.; C.t = property(lambda s: k); a = C()", "a.t", "k = 3."),
    "__getattr__": ("C.__getattr__ = lambda s, n: 2.; a = C()", "a.t", "a.t = 3."),
    "default": ("def h(k=2.): return k", "h()", "h.__defaults__ = 3.,"),
    "keyword default": ("def h(*, k=2.): return k", "h()", "h.__kwdefaults__['k'] = 3."),
    "reloaded code": ("def h(): return 2.", "h()", "h.__code__ = (lambda: 3.).__code__"),
    "closure": ("h = (lambda k: lambda: k)(2.)", "h()", "h.__closure__[0].cell_contents = 3."),
    "function attribute": ("def h(): pass\nh.t = 2.", "h.t", "h.t = 3."),
    "partial": ("h = functools.partial(lambda k: k, k=2.)", "h()", "h.keywords['k'] = 3."),
    "bound C method": ("d = {'t': 2.}; get = d.get", "get('t')", "d['t'] = 3."),
    "module attribute": ("m = types.ModuleType('config'); m.t = 2.", "m.t", "m.t = 3."),
    "hidden built-in": ("", "abs(-2.)", "abs = lambda k: 3."),
    "array": ("a = np.ones(2)", "float(a.sum())", "a[0] = 3"),
    "shape of an array": ("a = np.ones(2)", "len(a)", "a.resize((1, 2), refcheck=False)"),
    "attribute of a tensor": ("w = tg.ones(1); w.scale = 2.", "w.scale", "w.scale = 3."),
    "new attribute of a tensor": ("w = tg.ones(1)", "getattr(w, 'scale', 2.)", "w.scale = 3."),
    "hasattr": ("a = C()", "1 + hasattr(a, 't')", "a.t = 0"),
    "except": (
        "a = C()\ndef h():\n try: return a.t\n except AttributeError: return 2.",
        "h()",
        "a.t = 3.",
    ),
    "getattr": (SETTINGS, "getattr(a, name)", "a.t = 3."),
    "getattr on three lines": (SETTINGS, "getattr(\na,\nname)", "a.t = 3."),
    "getattr of a result": (
        f"{SETTINGS}; h = lambda *_: a",
        "getattr(h('u', 1), name)",
        "a.t = 3.",
    ),
    "getattr of an item": (f"{SETTINGS}; b = [a]", "getattr(b[0], name)", "a.t = 3."),
    "getattr of a class": ("C.t = 2.; a = C(); name = 't'", "getattr(a, name)", "C.t = 3."),
    "getattr of a module": (
        "m = types.ModuleType('m'); m.t = 2.; name = 't'",
        "getattr(m, name)",
        "m.t = 3.",
    ),
    "vars": (SETTINGS, "sum(vars(a).values())", "a.u = 1."),
    "__dict__": (SETTINGS, "a.__dict__[name]", "a.t = 3."),
    "format": (SETTINGS, "float('{0.t}'.format(a))", "a.t = 3."),
    "match": (f"{SETTINGS}\ndef h():\n match a:\n  case C(t=k): return k", "h()", "a.t = 3."),
    "deepcopy": ("a = C(); a.t = [2.]", "sum(*vars(copy.deepcopy(a)).values())", "a.t[0] = 3."),
    "cached_property": (
        "class D: t = functools.cached_property(lambda s: k)\nk = 2.; a = D(); a.t",
        "a.t",
        "k = 3.; del a.t",
    ),
    "super": ("C.t = 2.\nclass D(C):\n def m(s): return super().t\na = D()", "a.m()", "C.t = 3."),
    "generator function": ("k = 2.\ndef g():\n yield 1\n yield k", "sum(g())", "k = 3."),
    "globals": (
        "s = {'k': 2.}; exec('def h(n): return globals()[n]', s); h = s['h']",
        "h('k')",
        "s['k'] = 3.",
    ),
    "thread-local": ("a = threading.local(); a.t = 2.", "a.t", "a.t = 3."),
    "ContextVar": ("a = contextvars.ContextVar('a', default=2.)", "a.get()", "a.set(3.)"),
    "weak reference": (f"{SETTINGS}; r = weakref.ref(a)", "r().t", "a.t = 3."),
    "cache": ("k = 2.; h = functools.cache(lambda: k); h()", "h()", "k = 3.; h.cache_clear()"),
    "cached object": ("h = functools.lru_cache(4)(lambda: [2.]); h()", "h()[0]", "h()[0] = 3."),
    "context manager": (
        "k = 2.\n@contextlib.contextmanager\ndef c(): yield k\ndef h():\n with c() as v: return v",
        "h()",
        "k = 3.",
    ),
    "inside grad": ("k = 2.; h = tg.grad(lambda x: (x * k).sum())", "h(x)", "k = 3."),
    "inside checkpoint": ("k = 2.; h = tg.checkpoint(lambda x: x * k)", "h(x)", "k = 3."),
    "backward of an op": (
        "k = 1.\nclass R(tg.Op):\n def forward(s, x): return x * 1\n"
        " def backward(s, g, y, x): return -k * g",
        "tg.grad(lambda x: R()(x).sum())(x)",
        "k = 4.",
    ),
    "backward of a Function": (
        "k = 1.\nclass R(tg.autograd.Function):\n forward = staticmethod(lambda c, x: x * 1)\n"
        " backward = staticmethod(lambda c, g: -k * g)",
        "tg.grad(lambda x: R.apply(x).sum())(x)",
        "k = 4.",
    ),
    "learning rate": (
        "o = tg.optim.SGD([tg.nn.Parameter(tg.ones(1))], .5)\n"
        "s = tg.optim.lr_scheduler.StepLR(o, 1)",
        "o.param_groups[0]['lr']",
        "s.step()",
    ),
    "train mode": ("m = tg.nn.Sequential(tg.nn.Dropout(1.)).eval()", "m(x)", "m.train()"),
    "new layer": ("m = tg.nn.Sequential(tg.nn.Tanh())", "m(x)", "m.append(tg.nn.Tanh())"),
    "list in a layer": (
        "m = tg.nn.AdaptiveAvgPool1d([1])",
        "m(x[None].cumsum(1))[0]",
        "m.output_size[0] = 2",
    ),
    "longer ParameterList": ("m = tg.nn.ParameterList([tg.ones(1)])", "sum(m)", "m.append(m[0])"),
    "item of a ParameterList": ("m = tg.nn.ParameterList([tg.ones(1)])", "m[0]", "m[0] = m[0] * 2"),
    "list in a ParameterList": ("m = tg.nn.ParameterList(); m.t = [2.]", "m.t[0]", "m.t[0] = 3."),
    "forward hook": ("m = tg.nn.Tanh()", "m(x)", "m.register_forward_hook(lambda m, x, y: y * 2)"),
}

# The set-up, a statement that no replay could repeat, and a part of the reason.
PROBLEMS = {
    "append": ("seen = []", "seen.append(1)", "`seen`"),
    "counter": ("a = C(); a.calls = 0", "a.calls += 1", "`a.calls`"),
    "global counter": ("n = 0", "global n; n += 1", "`n`"),
    "state": ("a = C(); a.h = None", "a.h = x * 2", "`a.h`"),
    "new attribute": ("a = C()", "a.h = x * 2", "`a.h`"),
    "deleted attribute": (SETTINGS, "vars(a).clear()", "`a.t`"),
    "setattr": (SETTINGS, "setattr(a, name, a.t + 1)", "`a.t`"),
    "array": ("a = np.zeros(2)", "a[0] += 1", "`a`"),
    "print": ("", "print(end='')", "<cell>:2: `print`"),
    "stdout": ("", "sys.stdout.write('')", "sys.stdout"),
    "clock": ("", "time.time()", "`time.time`"),
    "renamed clock": ("now = functools.partial(time.perf_counter)", "now()", "`now"),
    "date": ("", "datetime.datetime.now()", "datetime"),
    "file": ("", "open(os.devnull).close()", "`open`"),
    "iterator": ("it = iter([1, 2])", "next(it)", "`it`"),
    "count": ("it = itertools.count()", "next(it)", "`it`"),
    "generator": ("it = (i for i in range(9))", "next(it)", "`it`"),
    "random": ("", "random.random()", "random.random"),
    "Random": ("r = random.Random(1)", "r.random()", "`r`"),
    "new Random": ("", "random.Random().random()", "Random"),
    "np.random": ("", "np.random.rand()", "`np.random`"),
    "np.random.random": ("", "np.random.random()", "`np.random`"),
    "np.random.seed": ("", "np.random.seed(0)", "np.random.seed"),
    "NumPy generator": ("r = np.random.default_rng(0)", "r.random()", "`r`"),
    "unseeded generator": ("", "np.random.default_rng().random()", "<cell>:2"),
    "unseeded RandomState": ("", "np.random.RandomState().rand()", "<cell>:2"),
    "C object": ("import array; a = array.array('d', [2.])", "a[0]", "`a`"),
    "thread": ("", "t = threading.Thread(); t.start(); t.join()", "<cell>:2"),
    "renamed getattr": (f"{SETTINGS}; get = getattr", "get(a, name)", "`get`"),
    "attrgetter": (f"{SETTINGS}; get = operator.attrgetter('t')", "get(a)", "`get`"),
    "eval": ("k = 2.", "eval('k')", "`eval`"),
    "huge list": ("data = list(range(10**5))", "data[0]", "make it a Tensor"),
    "huge array": ("data = np.zeros(10**6)", "data[0]", "make it a Tensor"),
}

# The set-up, a statement, and a change. Neither of the two may prevent a replay.
HARMLESS = {
    "equal values": (
        "k = 2.5; s = 'ab'; b = [(.5, 1)]",
        "k, s, b",
        "k = k + 0; s = ''.join(s[:1] + 'b'); b[0] = (k - 2, 1)",
    ),
    "unread attribute": (SETTINGS, "a.t", "a.step = 1"),
    "unread data": (
        f"{SETTINGS}; a.data = data = list(range(10**5))",
        "getattr(a, 't', 1)",
        "data.append(0)",
    ),
    "branch not taken": ("debug = False", "if debug:\n  print(time.time())", ""),
    "undone": (SETTINGS, "a.t += 1; a.t -= 1", ""),
    "eval and train": ("m = tg.nn.Sequential(tg.nn.Dropout())", "m.eval(); m(x); m.train()", ""),
    "functional_call": ("m = tg.nn.Linear(2, 2)", "tg.func.functional_call(m, {'bias': x}, x)", ""),
    "no_grad and seeded": ("", "with tg.no_grad(), tg.seeded(0): tg.rand(1)", ""),
    "seeded NumPy generator": ("", "np.random.default_rng(0).random()", ""),
    "NumPy and math": (
        "",
        "np.linalg.norm(np.arange(3.)) * math.pi * math.sqrt(np.float32(2))",
        "",
    ),
    "import": ("", "import colorsys; colorsys.rgb_to_hsv(1, 0, 0)", ""),
    "own objects": ("", "a = C(); a.b = [i for i in range(3)]; a.b.append(iter(a.b))", ""),
    "annotations": (
        "from typing import Callable, Optional",
        "def h(y: Optional[tg.Tensor], g: Callable[[int], int]) -> list[int]: pass",
        "",
    ),
    "generator left unfinished": ("", "any(i > 1 for i in range(9))", ""),
    "exception caught": ("def h(): raise KeyError", "with contextlib.suppress(KeyError): h()", ""),
    "distribution": ("", "tg.distributions.Normal(x, 1.).rsample()", ""),
    "record_attention ended": (
        "m = tg.nn.MultiheadAttention(2, 1)",
        "m(x[None], x[None], x[None])",
        "with tg.nn.record_attention(): pass",
    ),
}


def notebook(setup, body):
    """The variables of a notebook that has run the set-up and has defined `f(x)`."""
    scope = {"__name__": "__main__"}
    exec(IMPORTS + setup, scope)
    exec(compile(f"def f(x):\n {body}", "<cell>", "exec"), scope)
    return scope


def guards_of(f, *args):
    watcher = Watcher(f, [])
    with watcher:
        f(*args)
    return watcher.guards()


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype and actual.tolist() == expected.tolist()


@pytest.mark.parametrize("kind", READS)
@pytest.mark.parametrize("checks", [1, 30])  # the guards are compiled after some checks
def test_guards_hold_until_the_change(kind, checks):
    setup, read, change = READS[kind]
    scope = notebook(setup, f"return x * ({read})")
    guards = guards_of(scope["f"], tg.ones(2))
    assert guards.problem is None
    assert all(guards.hold() for _ in range(checks))
    exec(change, scope)
    assert not guards.hold()
    assert "`" in guards.change()


@pytest.mark.parametrize("kind", READS)
def test_a_program_follows_the_change(kind):
    setup, read, change = READS[kind]
    scope, x = notebook(setup, f"return x * ({read})"), tg.ones(2)
    program = tg.program(scope["f"])
    before = [program(x) for _ in range(3)][-1]
    assert program.why() == "it was the first call"
    exec(change, scope)
    assert_equal(program(x), scope["f"](x))
    assert program(x).tolist() != before.tolist()


@pytest.mark.parametrize("kind", PROBLEMS)
def test_what_no_replay_could_repeat_is_named(kind):
    setup, statement, reason = PROBLEMS[kind]
    guards = guards_of(notebook(setup, statement)["f"], tg.ones(2))
    assert reason in guards.problem
    assert not guards.hold()


@pytest.mark.parametrize("kind", HARMLESS)
@pytest.mark.parametrize("checks", [1, 30])
def test_harmless_code_is_replayed(kind, checks):
    setup, statement, change = HARMLESS[kind]
    scope = notebook(setup, statement)
    guards = guards_of(scope["f"], tg.ones(2))
    assert all(guards.hold() for _ in range(checks)), guards.change()
    exec(change, scope)
    assert guards.hold() and guards.hold(), guards.change()


def test_the_environment_is_guarded(monkeypatch):
    monkeypatch.setenv("SCALE", "2")
    program = tg.program(notebook("", "return x * float(os.environ['SCALE'])")["f"])
    assert [program(tg.ones(1)).item() for _ in range(2)] == [2, 2]
    monkeypatch.setenv("SCALE", "3")
    assert program(tg.ones(1)).item() == 3


@pytest.mark.parametrize(
    ("setup", "value"),
    [
        ("batches = iter(range(99))", "next(batches)"),
        ("r = random.Random(1)", "(r.random() < .5)"),
        ("r = np.random.default_rng(1)", "(r.random() < .5)"),
        ("seen = []", "(seen.append(0) or len(seen))"),
    ],
)
def test_a_function_with_state_runs_each_time(setup, value):
    f, twin = (notebook(setup, f"return x * {value}")["f"] for _ in range(2))
    program, x = tg.program(f), tg.ones(1)
    assert [program(x).item() for _ in range(12)] == [twin(x).item() for _ in range(12)]


def test_a_new_unseeded_coin_is_not_frozen():
    program = tg.program(lambda x: x * (np.random.default_rng().random() < 0.5))
    assert {program(tg.ones(1)).item() for _ in range(60)} == {0, 1}


def test_an_argument_is_named_by_its_path():
    scope = notebook(SETTINGS, "return x")
    program = tg.program(lambda x, args: x * args.t)
    program(tg.ones(1), scope["a"])
    scope["a"].t = 3.0
    assert program(tg.ones(1), scope["a"]).item() == 3
    assert "`args.t` changed from 2.0 to 3.0" in program.why()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(list(READS)), min_size=1, max_size=3), st.data())
def test_each_call_equals_the_plain_function(kinds, data):
    scopes = [notebook(READS[kind][0], f"return x * ({READS[kind][1]})") for kind in kinds]
    parts = [scope["f"] for scope in scopes]
    used = [True] * len(parts)

    def f(x):
        for part, is_used in zip(parts, used):
            x = part(x) + 1 if is_used else x
        return x

    program, changes = tg.program(f), [READS[kind][2] for kind in kinds]
    actions = st.tuples(
        st.sampled_from(["call", "change", "switch"]), st.integers(0, len(parts) - 1)
    )
    for step, (action, i) in enumerate(data.draw(st.lists(actions, min_size=4, max_size=12))):
        if action == "change":
            exec(changes[i], scopes[i])
            changes[i] = ""
        elif action == "switch":
            used[i] = not used[i]
        x = tg.tensor([1.0, step])
        np.testing.assert_allclose(program(x).numpy(), f(x).numpy(), rtol=1e-6)


TOKENS = tg.ones(1, 4).long()
SMALL = {"width": 8, "layers": 1}
MODELS = {
    "GPT": lambda: (tg.models.GPT(tg.models.GPTConfig(5, heads=2, **SMALL)), TOKENS),
    "Llama": lambda: (Llama(LlamaConfig(5, heads=2, **SMALL)), TOKENS),
    "Transformer": lambda: (Transformer(TransformerConfig(5, 5, **SMALL)), TOKENS, TOKENS),
    "RecurrentLM": lambda: (RecurrentLM(RecurrentConfig(5, **SMALL)), TOKENS),
    "LSTM": lambda: (nn.LSTM(2, 2, 2, bidirectional=True), tg.ones(3, 1, 2)),
    "encoder": lambda: (nn.TransformerEncoderLayer(4, 2, 8), tg.ones(3, 1, 4)),
    "CNN": lambda: (
        nn.Sequential(
            nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
        ),
        tg.ones(2, 1, 6, 6),
    ),
    "weight_norm": lambda: (nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), tg.ones(2)),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_are_replayable(name):
    model, *inputs = MODELS[name]()

    def step():
        y = model(*inputs)
        y = y[0] if isinstance(y, tuple) else y
        y = y.reshape(-1, y.shape[-1])
        (F.cross_entropy(y, tg.zeros(len(y)).long()) + F.mse_loss(y, y * 2)).backward()

    guards = guards_of(step)
    assert guards.hold(), guards.change()
    assert set(model.parameters()) <= guards.tensors.keys()


def test_record_attention_gives_a_miss():
    model, tokens = MODELS["GPT"]()
    program = tg.program(model.eval())
    program(tokens), program(tokens)
    with nn.record_attention() as maps:
        program(tokens), program(tokens)
    assert len(maps) == 2


def test_a_users_op_is_not_watched_because_a_replay_calls_it_again():
    calls = []

    class Counted(tg.Op):
        def forward(self, x):
            calls.append(print(end=""))
            return x * len(calls)

    program = tg.program(lambda x: Counted()(x))
    assert [program(tg.ones(1)).item() for _ in range(3)] == [1, 2, 3]
    assert program.why() == "it was the first call"


def watched_twice():
    """Whether guards hold before a change, and whether they hold after it."""
    scope = notebook(SETTINGS, "y = x * a.t\n return y")
    guards = guards_of(scope["f"], tg.ones(1))
    before = guards.hold()
    scope["a"].t = 3.0
    return before, guards.hold()


def test_a_debugger_still_stops_at_each_line():
    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            if frame.f_code.co_filename == "<cell>":
                lines.append(frame.f_lineno)

    lines, outer = [], sys.gettrace()
    try:
        assert Debugger().runcall(watched_twice) == (True, False)
    finally:
        sys.settrace(outer)
    assert lines[-2:] == [2, 3]


def test_a_call_from_a_debuggers_prompt_is_not_replayed():
    found, outer = [], sys.gettrace()
    sys.settrace(lambda *event: found.append(watched_twice()))
    try:
        (lambda: None)()
    finally:
        sys.settrace(outer)
    assert found == [(False, False)]


def test_a_profiler_still_sees_the_function():
    with cProfile.Profile() as profile:
        assert watched_twice() == (True, False)
    assert ("<cell>", 1, "f") in pstats.Stats(profile, stream=io.StringIO()).stats


def test_a_callback_of_the_garbage_collector_is_no_side_effect():
    phases = []
    gc.callbacks.append(lambda phase, info: phases.append(phase))
    try:
        guards = guards_of(lambda: len([[] for _ in range(50_000)]))
    finally:
        gc.callbacks.pop()
    assert phases and guards.hold()


def test_two_threads_watch_at_once():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: watched_twice(), range(40)))
    assert results == [(True, False)] * 40


def test_each_thread_has_its_own_thread_local():
    local = threading.local()
    local.scale = 2.0
    guards = guards_of(lambda: getattr(local, "scale", 1.0))
    with ThreadPoolExecutor(1) as pool:
        assert guards.hold() and not pool.submit(guards.hold).result()
