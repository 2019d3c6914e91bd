"""The checks of lab 1."""

from ..examples import LONG, Check, graphs, on, scalars
from .shared import AT_ZERO, FAN_OUT, POWER_RULE, PRODUCT_RULE, SUM_RULE, TOO_DEEP

VALUES = "Value({})"
LISTED = "order = topological_order(root); "
ZERO = "a = Value(0.0); b = Value(2.0); "
DUALS = "a = Value(Dual(3.0, 1.0)); b = Value(Dual(2.0, 0.5)); "
BARE_NODE = "class Node:;     def __init__(self, *inputs):;         self.inputs = inputs; "
RECORDED = "calls = []; a = Value(3.0); b = Value(3.0, (a,), lambda g: calls.append(g) or (g,)); "
OPERATORS_ONLY = (
    "Lab 7 puts a Dual, which is another kind of number, into `data`. So compute with Python's"
    " operators, and not with `math`, NumPy or `float()`."
)
SAME_OPERATOR = "`a - b` calls `subtract`, and `a / b` calls `divide`. Use only `+`, `*` and `**`."
OWN_STACK = "This graph is too deep for recursion. Keep a stack of your own, in a loop."


def on_duals(*codes: str) -> Check:
    """Return a check that these ops and their backward functions work on lab 7's numbers."""
    both_ways = "; list(y.rule(Dual(1.0, 1.0))); y.data"
    return Check([on(f"{DUALS}y = {code}{both_ways}") for code in codes], OPERATORS_ONLY)


CHECKS = {
    "1.1": [
        Check(scalars(VALUES, "a + b"), "Return a Value that holds the sum of the data.", SUM_RULE),
        Check(
            scalars(VALUES, "a * b", "a * a", "2 * a + b"),
            "Return a Value that holds the product of the data.",
            PRODUCT_RULE,
        ),
        Check([on(ZERO + "a * b"), on(ZERO + "b * a")], AT_ZERO, AT_ZERO),
        on_duals("a + b", "a * b"),
    ],
    "1.2": [
        Check(
            scalars(VALUES, "a ** 3", "a ** 2", "a ** -1", "(a * a) ** 0.5", "a ** 0"),
            "Return a Value that holds the power.",
            POWER_RULE,
        ),
        Check([on(f"a = Value(0.0); a ** {n}") for n in (2, 1, 3)], AT_ZERO, AT_ZERO),
        on_duals("a ** 3"),
    ],
    "1.3": [
        Check(
            scalars(VALUES, "a - b", "a - 5", "5 - a", "a - a"),
            "To subtract, add -1 times the second argument.",
            recursion=SAME_OPERATOR,
        ),
        Check(
            [*scalars(VALUES, "a / b", "a / 4", "4 / a", "a / a"), on(ZERO + "a / b")],
            "To divide, multiply by a power of the second argument.",
            recursion=SAME_OPERATOR,
        ),
        Check(
            scalars("Dual({}, {})", "subtract(a, b), subtract(2, a), divide(a, b), divide(2, a)"),
            "Later labs pass other classes to these two functions. Use only `+`, `*` and `**`, and"
            " not `Value` or `.data`.",
        ),
    ],
    "1.4": [
        Check(
            ["a = Value(3.0)\ntopological_order(a)", "a = Value(3.0)\ntopological_order(a**2)"],
            "The list starts with the leaves, and ends with the root itself.",
        ),
        Check(
            graphs(LISTED + "len(order)", 1, 2, 3),
            "List each node once, however many paths lead to it. Keep a set of the visited nodes.",
        ),
        Check(
            graphs(LISTED + "[set(n.inputs) <= set(order[:i]) for i, n in enumerate(order)]", 2, 3),
            "The order is wrong: a node comes before one of its inputs. List a node when you have"
            " finished with its inputs, and not when you first visit it.",
        ),
        Check(
            graphs(LISTED + "len(topological_order(root))", 1),
            "A second call must give the same list. Start each call with no visited nodes.",
        ),
        Check(
            [on(BARE_NODE + "len(topological_order(Node(Node(), Node())))")],
            "Lab 2 passes other nodes to this function. Look only at `.inputs`.",
        ),
        Check(
            [on(f"root = Value(1.0); for _ in range(40):;     root += root; {LISTED}len(order)")],
            "This graph has few nodes but very many paths. Do not visit a node once for each path.",
        ),
        Check(
            ["root = sum([Value(1.0)] * 1500)\nlen(topological_order(root))"],
            OWN_STACK,
            recursion=OWN_STACK,
            budget=LONG,
        ),
    ],
    "1.5": [
        Check(scalars(VALUES, "backward(a); a.grad"), "The root's own gradient is 1."),
        Check(
            scalars(VALUES, "backward(a * b); a.grad, b.grad", "backward((a * b) ** 2); a.grad"),
            "Go from the root to the leaves, and give each backward function its own node's"
            " gradient.",
        ),
        Check(graphs("backward(root); a.grad", 1), FAN_OUT),
        Check(
            graphs("backward(root); a.grad", 2, 3),
            "The order is wrong: a backward function ran before its node had all its"
            " contributions, or it ran twice.",
        ),
        Check(
            graphs("backward(root); b.grad, root.grad", 2),
            "Every node keeps its gradient in `.grad`, and not only the leaves.",
        ),
        Check(
            [on(RECORDED + "backward(b * b); calls")],
            "Call each node's backward function once, when the node's gradient is complete.",
        ),
        Check([on(DUALS + "backward(a * b); a.grad, b.grad")], OPERATORS_ONLY),
        Check(
            [on("a = Value(1.0); backward(sum([a] * 1500)); a.grad")],
            TOO_DEEP,
            recursion=TOO_DEEP,
            budget=LONG,
        ),
    ],
}
