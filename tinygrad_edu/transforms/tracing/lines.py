"""Which variables and attributes each line of a function names. It is read from the bytecode."""

import dis
import functools
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType

# With these, code can use an attribute whose name it computes.
_REFLECTIVE_FUNCTIONS = {"getattr", "hasattr", "setattr", "delattr", "vars", "dir", "globals"}
_REFLECTIVE_ATTRIBUTES = {
    "__dict__", "__getattribute__", "__setattr__", "__delattr__", "__getstate__", "__reduce__",
    "__reduce_ex__", "format", "format_map",
}  # fmt: skip
_VARIABLE_LOADS = "LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME", "STORE_FAST_LOAD_FAST"
_ATTRIBUTE_LOADS = "LOAD_ATTR", "LOAD_METHOD"


@dataclass
class Line:
    """The names in one line of code."""

    globals: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # with the variables of outer functions
    variables: set[str] = field(default_factory=set)  # all that it reads, local or not
    used_whole: set[str] = field(default_factory=set)  # those that no `.name` follows
    optional: set[str] = field(default_factory=set)  # attributes that need not exist
    imports: set[str] = field(default_factory=set)
    reflection: set[str] = field(default_factory=set)  # its ways to use attributes that it computes


@functools.lru_cache(maxsize=4096)
def lines_of(code: CodeType) -> dict[int, Line]:
    """The lines of a function, by their numbers."""
    skipped = "EXTENDED_ARG", "PRECALL", "PUSH_NULL"
    instructions = [i for i in dis.get_instructions(code) if i.opname not in skipped]
    lines: dict[int, Line] = defaultdict(Line)
    calls = []
    for index, instruction in enumerate(instructions):
        first, last, *_ = instruction.positions or (None, None)
        if first and last:
            _note(lines[first], instruction, instructions[index + 1 : index + 12])
            if instruction.opname.startswith("CALL") and last > first:
                calls.append(range(first, last + 1))
    for numbers in calls:  # the arguments of `getattr` may be on the lines below it
        if reflection := lines[numbers[0]].reflection - {"globals"}:
            for number in numbers:
                lines[number].reflection |= reflection
    if any(instruction.opname == "MATCH_CLASS" for instruction in instructions):
        for line in lines.values():  # a `case` reads the attributes of a value from another line
            line.reflection.add("match")
    return dict(lines)


def _note(line: Line, instruction: dis.Instruction, following: list[dis.Instruction]) -> None:
    """Add the names in one instruction to its line."""
    operation, name = instruction.opname, instruction.argval
    if operation.startswith(_VARIABLE_LOADS):
        names = name if isinstance(name, tuple) else (name,)
        line.variables.update(names)
        dotted = following[0].opname in _ATTRIBUTE_LOADS and following[0].argval != "__dict__"
        line.used_whole.update(names[:-1] if dotted else names)
    is_called = operation == "LOAD_GLOBAL" and (instruction.arg or 0) & 1
    if is_called and name in _REFLECTIVE_FUNCTIONS:
        if name.endswith("attr") and (constant := _constant_name(following)):
            line.attributes.add(constant)
            line.optional.add(constant)
            line.reflection |= {constant} & _REFLECTIVE_ATTRIBUTES
        else:
            line.reflection.add(name)
    elif operation == "IMPORT_NAME":
        line.imports.add(name)
    elif instruction.opcode in dis.hasname and operation.endswith(("GLOBAL", "NAME", "GLOBALS")):
        line.globals.add(name)
    elif instruction.opcode in dis.hasname or operation.endswith("DEREF"):
        line.attributes.add(name)
        line.reflection |= {name} & _REFLECTIVE_ATTRIBUTES


def _constant_name(following: list[dis.Instruction]) -> str | None:
    """The name in a simple call such as `getattr(self.args, "beta", None)`."""
    arguments: list[dis.Instruction] = []
    for instruction in following:
        if instruction.opname == "CALL" and instruction.arg == len(arguments) > 1:
            name = arguments[1]
            return str(name.argval) if name.opname == "LOAD_CONST" else None
        if not instruction.opname.startswith("LOAD") or instruction.opname.count("FAST") > 1:
            break
        if instruction.opname not in _ATTRIBUTE_LOADS:
            arguments.append(instruction)
    return None
