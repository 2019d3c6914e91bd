"""Pass 3: update memory in place, where nothing needs the old values any more."""

from collections import defaultdict
from dataclasses import replace

from .graph import EXTERNAL, Kind, Node, View, readers_of, without_dead_code
from .primitives import ADD, COPY


def accumulate(nodes: list[Node]) -> list[Node]:
    """Turn `y + a @ b` into `y += a @ b`, which is one call of BLAS. Do the same for column sums.

    This is how a loop over time steps sums the gradients of its weights.
    """
    readers, position = readers_of(nodes), {node: i for i, node in enumerate(nodes)}

    def can_accumulate(x: View) -> bool:
        is_sum = x.node.kind is Kind.REDUCE_COLUMN and x.node.formula == ADD
        return (is_sum or x.node.kind is Kind.MATMUL) and x.is_whole and len(readers[x.node]) == 1

    for node in nodes:
        if node.kind is Kind.MAP and node.formula == ADD and all(map(can_accumulate, node.args)):
            # The total is the argument that already accumulates, or else the earlier one.
            total, term = sorted(
                (x.node for x in node.args), key=lambda x: (not x.base, position[x])
            )
            if term.base is None:
                node.kind, node.args, node.origin = term.kind, term.args, term.origin
                node.target, node.span, node.base = term.target, term.span, total
    return without_dead_code(nodes)


def protect_old_values(nodes: list[Node]) -> list[Node]:
    """A STORE overwrites its base. So first copy whatever is still to be read from there.

    A loop that fills out[t] copies at most a few rows in each step, and so takes linear time.
    """
    readers = readers_of(nodes)
    result: list[Node] = []
    done: set[Node] = set()

    def copy(x: View) -> View:
        rows = x if x.shape else x.broadcast_to((1,))
        result.append(Node(Kind.MAP, rows.shape, x.dtype, [rows], COPY, "copy"))
        return replace(result[-1].view, shape=x.shape) if x.shape else View(result[-1], (), ())

    for node in nodes:
        base = node.base
        if node.kind is Kind.STORE and base is not None and base.kind is not Kind.EMPTY:
            later = [reader for reader in dict.fromkeys(readers[base]) if reader not in done]
            views = [x for reader in later for x in reader.args if x.node is base]
            needs_all = any(
                reader.kind is Kind.GATHER or (reader.base is base and reader is not node)
                for reader in later
            )
            if base.kind in EXTERNAL or needs_all or sum(x.size for x in views) >= base.size:
                node.base = copy(base.view).node
                readers[base].append(node.base)
                done.add(node.base)
            else:
                start = len(result)
                for reader in later:
                    reader.args = [copy(x) if x.node is base else x for x in reader.args]
                node.after = [reader for reader in readers[base] if reader in done] + result[start:]
        result.append(node)
        done.add(node)
    return result


def update_inputs(nodes: list[Node], updates: dict[int, int]) -> list[Node]:
    """Store an input's new value in the input itself, as an optimizer does with a weight.

    Each store waits for all readers of the old value. It also waits for the last node that can
    fail, so a step that raises changes nothing.
    """
    readers, position = readers_of(nodes), {node: i for i, node in enumerate(nodes)}
    can_fail = [node for node in nodes if node.kind in (Kind.CHECK, Kind.CALL)]
    results, stores_after = nodes[-1].args, defaultdict(list)
    for result, number in updates.items():
        x, y = nodes[number], results[result]
        if y.size:
            shape = y.node.shape
            store = Node(Kind.STORE, shape, x.dtype, [y.node.view], "{1}", "update", base=x)
            store.target = View(x, shape, store.view.strides)
            store.after = [*readers[x], *can_fail[-1:]]
            stores_after[max(store.dependencies, key=position.__getitem__)].append(store)
            results[result] = replace(y, node=store)
    return [x for node in nodes for x in (node, *stores_after[node])]
