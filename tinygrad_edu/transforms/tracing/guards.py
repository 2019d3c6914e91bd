"""Guards: the check that nothing which a function's Python read has changed.

`Watcher` runs the function as a debugger does, and is told of each line just before it runs. It
finds the names in that line (lines.py), and notes the state that they lead to (snapshot.py). That
state must be the same when the function returns, and before each replay (checks.py).

The guards fail closed: an object or a C function that is not known (trust.py) prevents replays.
"""

import gc
import sys
from collections.abc import Callable, Iterable
from types import FrameType, FunctionType, ModuleType
from typing import Any, Self

from ...engine.arrays import Array
from ...engine.mode import mode
from . import trust
from .checks import MISSING, Guards
from .lines import Line, lines_of
from .snapshot import MAX_ITEMS, Snapshot, Unguardable

__all__ = ["Guards", "Watcher"]

Hook = Callable[[FrameType, Any, Any], Any]  # what `sys.settrace` takes
_DEBUGGER = "a debugger took over while the function ran: call it again without stopping in it"


class _Pause:
    """A `with` block that counts how many times it is open."""

    depth = 0
    hook: Hook | None = None  # if set, the block removes this hook, so it runs at full speed

    def __enter__(self) -> None:
        self.depth += 1
        if self.hook and self.depth == 1 and sys.gettrace() is self.hook:
            sys.settrace(None)

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1
        if self.hook and self.depth == 0 and sys.gettrace() is None:
            sys.settrace(self.hook)


class Watcher:
    """Call the function once inside `with watcher:`, and then ask for its `guards()`."""

    # Called with the reason as soon as the watcher no longer knows what the function can read.
    on_problem: Callable[[str], None] | None = None

    def __init__(self, function: object, named_arguments: Iterable[tuple[str, object]]) -> None:
        self._snapshot = Snapshot()
        self._problem: str | None = None
        self._pause = _Pause()
        self._running: list[FrameType] = []  # the watched frames, the innermost last
        self._hooks: dict[tuple[int, int], Hook] = {}  # by the ids of the code and its globals
        self._reflective: dict[tuple[int, int], Line] = {}  # the lines that compute a name
        self._trusted: set[str | None] = set()  # the names of modules, for a quick test
        self._is_called = False
        name = function.__name__ if isinstance(function, FunctionType) else "model"
        for path, value in (*named_arguments, (name, function)):
            self._attempt(self._snapshot.reach, value, path)

    def __enter__(self) -> Self:
        self._outer: Hook | None = sys.gettrace()  # a debugger, or coverage
        self._hook = self._on_call
        sys.settrace(self._hook)
        if self._outer is None and sys.version_info < (3, 12):  # later, `settrace` is too slow
            self._pause.hook = self._hook
        self.paused()  # Python calls no hook at a debugger's prompt. Any call tests for that.
        if not self._is_called:
            self._problem = _DEBUGGER
        return self

    def __exit__(self, *exception: object) -> None:
        if sys.gettrace() is not self._hook or self._running or self._pause.depth:
            self._problem = self._problem or _DEBUGGER
        if sys.gettrace() is self._hook:
            sys.settrace(self._outer)
        self._running.clear()
        self._hooks.clear()
        self._pause.hook = self.on_problem = None
        del self._hook  # the hooks refer to this watcher, so they would keep it in memory

    def paused(self) -> _Pause:
        """Nothing that runs in this `with` block is watched."""
        return self._pause

    def guards(self) -> Guards:
        """The guards of the call. Ask at once: any change since then counts as the function's."""
        return self._snapshot.guards(self._problem)

    def uses_tensor(self, values: Array) -> None:
        """Note that an op is about to use a tensor from outside, which has these values."""
        if self._problem is None:
            self._attempt(self._snapshot.reach_memory, values)
            self._tell_problem()

    def _tell_problem(self) -> None:
        if self._problem and (tell := self.on_problem) and not mode.in_backward:
            self.on_problem = None
            tell(self._problem)

    def _before_users_code(self, frame: FrameType) -> None:
        """Tell of a problem, unless our own code is halfway through something."""
        while trust.is_standard(frame.f_globals.get("__name__")) and frame.f_back:
            frame = frame.f_back
        if not (trust.is_library(frame.f_globals.get("__name__")) or self._pause.depth):
            self._tell_problem()

    def _attempt(self, action: Callable[..., object], *arguments: object) -> None:
        """Look at the user's objects. No error in doing so may reach the user's function."""
        if self._problem is not None:
            return
        try:
            action(*arguments)
        except Unguardable as error:
            self._problem = f"{self._location()}{error}"
        except Exception as error:
            self._problem = (
                f"{self._location()}an object could not be inspected ({error!r}): "
                "use it outside the function, and pass the result in"
            )

    def _location(self) -> str:
        """The innermost line of the user's that is running."""
        for frame in reversed(self._running):
            module = frame.f_globals.get("__name__")
            if not (trust.is_standard(module) or trust.is_ours(module)):
                return f"{frame.f_code.co_filename}:{frame.f_lineno}: "
        return ""

    def _forward(self, hook: Hook, frame: FrameType, event: str, argument: object) -> Hook | None:
        """Pass an event on to the hook that was there first, which may install another."""
        result: Hook | None = hook(frame, event, argument)
        if sys.gettrace() is not self._hook:
            self._outer = sys.gettrace()
            sys.settrace(self._hook)
        return result

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Hook | None:
        """Python calls this as each function starts. It returns the hook for that one's lines."""
        outer = None if self._outer is None else self._forward(self._outer, frame, event, argument)
        module = frame.f_globals.get("__name__")
        if module in self._trusted or self._pause.depth:
            return outer
        self._is_called = True
        if self._problem and self.on_problem:
            self._before_users_code(frame)
        key = id(frame.f_code), id(frame.f_globals)
        hook = self._hooks.get(key)
        if hook is None:
            if frame.f_code.co_name == "_find_and_load" or _is_collector_callback(frame):
                self._pause.depth += 1  # a module is imported only once, so that is no side effect
                return self._joined(outer, self._on_unwatched)
            if trust.is_trusted(module) and not str(module).startswith("importlib"):
                self._trusted.add(module)
            if trust.is_trusted(module) or self._problem is not None:
                return outer
        if trust.is_standard(module) and not self._works_for_user(frame):
            return outer
        self._running.append(frame)
        if hook is None:
            self._attempt(self._snapshot.enter, frame.f_code, module)
            hook = self._hooks[key] = self._hook_for(lines_of(frame.f_code))
            hook(frame, "line", None)  # a generator may continue in the middle of a line
        frame.f_trace_lines = True
        return hook if outer is None else self._joined(outer, hook)

    def _hook_for(self, lines: dict[int, Line]) -> Hook:
        """The hook for the lines of one function. Most lines matter only the first time."""
        unread = dict(lines)

        def hook(frame: FrameType, event: str, argument: Any) -> Hook | None:
            if event == "line":
                if frame.f_lineno in unread and not self._pause.depth:
                    if not (line := unread[frame.f_lineno]).reflection:
                        del unread[frame.f_lineno]
                    self._attempt(self._read_line, frame, line)
            elif event == "return" and self._running and self._running[-1] is frame:
                self._running.pop()
                if self._running and (line_now := self._reflective.get(_place(self._running[-1]))):
                    # The result may be an argument, as in `getattr(settings(), name)`.
                    self._attempt(self._open, self._running[-1], line_now, argument, True)
            elif event == "exception" and issubclass(argument[0], AttributeError | ImportError):
                self._snapshot.optional |= lines.get(frame.f_lineno, Line()).attributes
            if self._problem and self.on_problem:
                self._before_users_code(frame)
            return frame.f_trace

        return hook

    def _joined(self, outer: Hook | None, own: Hook) -> Hook:
        """A hook for the lines of one frame, which calls both the outer hook and our own."""

        def both(frame: FrameType, event: str, argument: object) -> Hook | None:
            nonlocal outer
            if outer is not None and self._outer is not None:
                outer = self._forward(outer, frame, event, argument) or outer
            own(frame, event, argument)
            return frame.f_trace

        return both

    def _works_for_user(self, frame: FrameType) -> bool:
        """Whether a function of Python's library runs for watched code or on outside objects."""
        if self._running and frame.f_back is self._running[-1]:
            return True
        first = frame.f_locals.get("self", MISSING)
        return id(first) in self._snapshot.paths or id(frame.f_code) in self._snapshot.known_code

    def _on_unwatched(self, frame: FrameType, event: str, result: object) -> Hook | None:
        if event == "return":
            self._pause.depth -= 1
            if isinstance(result, ModuleType):
                self._attempt(self._snapshot.reach, result, result.__name__)
        return frame.f_trace

    def _read_line(self, frame: FrameType, line: Line) -> None:
        """Guard all that a line can read or write. It is about to run."""
        snapshot, scope = self._snapshot, frame.f_globals
        if line.attributes & trust.IMPURE_ATTRIBUTES:
            raise Unguardable("this line uses a file or Python's internals: do that outside")
        if "globals" in line.reflection:
            snapshot.whole_scope(scope)
        for name in line.globals:
            if name in frame.f_builtins and name not in scope:
                if not trust.is_ours(scope.get("__name__")):
                    snapshot.variable(scope, name)  # a new global would hide the built-in name
                snapshot.reach(frame.f_builtins[name], name)
            else:
                snapshot.variable(scope, name)
        snapshot.use(line.attributes)
        snapshot.optional |= line.optional
        for name in line.imports:  # the name may be relative to any package around this module
            parts = (scope.get("__package__") or "").split(".")
            homes = [".".join(filter(None, [*parts[:n], name])) for n in range(len(parts) + 1)]
            for home in (*homes, name.partition(".")[0]):
                snapshot.reach(sys.modules.get(home), home)
        if line.reflection:
            self._reflective[_place(frame)] = line
            local = frame.f_locals
            for name in line.variables:
                value = local[name] if name in local else scope.get(name)
                self._open(frame, line, value, name in line.used_whole)

    def _open(self, frame: FrameType, line: Line, value: object, is_used_whole: bool) -> None:
        """A line computes an attribute's name, so guard all attributes of all that it can hold."""
        # Our own layers use `vars` only to find their parts, and `getattr` also for their settings.
        deep = not trust.is_ours(frame.f_globals.get("__name__"))
        if not deep and is_used_whole and "getattr" in line.reflection:
            self._snapshot.follow(value)
        queue, seen = [value], {id(value)}
        for x in queue:  # the queue grows during the loop
            if x is not value or is_used_whole or not isinstance(x, ModuleType):
                self._snapshot.open(x, deep)
            for part in self._snapshot.parts(x, line.attributes):
                if id(part) not in seen and type(part) not in trust.VALUES:
                    seen.add(id(part))
                    queue.append(part)
            if len(queue) > MAX_ITEMS:
                raise Unguardable("this line can use too many objects: write the attribute's name")


def _place(frame: FrameType) -> tuple[int, int]:
    return id(frame.f_code), frame.f_lineno


def _is_collector_callback(frame: FrameType) -> bool:
    """Whether the garbage collector, which may run at any time, started this frame."""
    return any(getattr(callback, "__code__", None) is frame.f_code for callback in gc.callbacks)
