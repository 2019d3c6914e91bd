"""The checks of lab 9. Generated source is run, so its exact text is the learner's choice."""

from ..examples import Check, numbers, on

ARRAYS = f"w = np.array({numbers((3, 3))}); x, y = np.array({numbers((2, 3))}); "
LIVE = "[instruction.name for instruction in remove_dead_code(program).instructions]"
KERNELS = "fuse(program.instructions)"
STORED = f"stored_names({KERNELS}[0], program)"
UNSORTED = ("x", "bias", "h", "w")
TRACE = "program = trace(f, INPUTS); "
LOOP = TRACE + "source = loop_source(program.instructions{}, {}); print(source); "
RUN = "variables = dict(np=np, {}); exec(source, variables); "
COMPILE = "source = compile_to_source(f, INPUTS); print(source); "
CALL = f"{COMPILE}{ARRAYS}load(source)(w, x, y)"
NO_COMMENTS = "import ast; source = ast.unparse(ast.parse(source))  # removes the comments; "
LOOPS = "sum(line.split()[:1] == ['for'] for line in source.splitlines())"
ONE_STRING = "Return one string, and not a list of lines. `'\\n'.join(lines)` makes one."
UNDEFINED = (
    "If the missing name is in the printed source: a result of this kernel is a number such as"
    " `v0_i`, and any other name is an array that you index, such as `x[i]`. Make the array of"
    " each stored name before the loop, with the length of the kernel's first argument."
)
NOT_COMPUTED = (
    "If the missing name is in the printed source: the inputs are the function's parameters, a"
    " matmul assigns its result, and a loop stores the names from `stored_names`."
)


def defined(code: str, *bodies: str, inputs: tuple[str, ...] = ("w", "x", "y")) -> list[str]:
    """Return an example for each body of a function `f`. In both, "; " starts a new line.

    In `code`, INPUTS is replaced by the list of the names of f's parameters.
    """
    first, last = f"def f({', '.join(inputs)}):", on(code.replace("INPUTS", str(list(inputs))))
    return ["\n    ".join([first, *body.split("; ")]) + f"\n{last}" for body in bodies]


def traced(code: str, *bodies: str) -> list[str]:
    """Return the same examples, which first trace `f` as `program` and print its instructions."""
    return defined(TRACE + "print(*program.instructions, sep='\\n'); " + code, *bodies)


def loop(stored: list[str], code: str, *bodies: str) -> list[str]:
    """Return examples that run the loop of a whole function, and leave its `variables`."""
    run = RUN.format("x=np.array([0.5, -2, 1.25]), y=np.array([3, 0.75, -1.5])")
    return defined(LOOP.format("", stored) + run + code, *bodies)


CHECKS = {
    "9.1": [
        Check(
            [
                on(f"shared = []; x, y = Tracer('x', shared), Tracer('y', shared); {code}; shared")
                for code in ("tanh(x)", "y @ x", "x + x")
            ],
            "Append an `Instruction` to the first tracer's own list. Its `args` are the names of"
            " the tracers, in order, and the first instruction is named 'v0'.",
        ),
        Check(
            [on(f"x = Tracer('x', []); {code}; x.instructions") for code in ("x * 2", "x ** 0.5")],
            "A plain number has no name. It goes into `args` as the number itself.",
        ),
        Check(
            [on("x = Tracer('x', []); y = tanh(tanh(x)) + x; y.name, x.instructions")],
            "Return a new Tracer with the instruction's name and the same list, not a copy of it.",
        ),
        Check(
            defined(
                TRACE + "program.inputs, program.instructions",
                "return x + y",
                "return tanh(w @ x) * tanh(y)",
            ),
            "Return a `Program`. All the input tracers share one list, and each trace starts a new"
            " one. Call `f` once, with one argument for each input.",
        ),
        Check(
            defined(
                "trace(f, INPUTS).output",
                "return x + y",
                "a = x + y; b = tanh(a); return a",
                "return y",
            ),
            "The output is the name of the tracer that `f` returns. That need not be the last"
            " instruction.",
        ),
        Check(
            [on("calls = []; trace(lambda b, a: calls.append(b.name) or a, ['b', 'a']); calls")],
            "Call `f` only once, with the tracers in the order of `inputs`.",
        ),
        Check(
            defined("trace(f, INPUTS)", "return w @ h + bias", inputs=UNSORTED),
            "The `Program` has all the names in `inputs`, in the order that they were given.",
        ),
    ],
    "9.2": [
        Check(
            traced(LIVE, "return x + y", "a = tanh(x); return x * 2"),
            "Return a `Program`. At first only the output is needed. Keep an instruction if its"
            " name is needed.",
        ),
        Check(
            traced(f"sorted({LIVE})", "return tanh(tanh(x * 2))", "return tanh(x) + tanh(y)"),
            "A live instruction is missing. Go from the last instruction to the first, and mark all"
            " the arguments of each live one as needed.",
        ),
        Check(
            traced(LIVE, "return tanh(x) + tanh(y)", "for _ in range(12): x = x * 2; return x"),
            "Keep the old order. If you collect the instructions backwards, reverse the list.",
        ),
        Check(
            traced(LIVE, "a = x * 2; b = tanh(a); c = b + a; return x + y"),
            "An instruction that only dead code uses is dead too. Mark the arguments of live"
            " instructions only.",
        ),
        Check(
            traced(LIVE, "a = x * 2; b = tanh(a); return a", "a = x * 2; return y"),
            "Start from `program.output`, which need not be the last instruction.",
        ),
        Check(
            traced("remove_dead_code(program)", "a = tanh(y); b = x * 2; c = b + 1; return b")
            + defined(TRACE + "remove_dead_code(program)", "return h + bias", inputs=UNSORTED),
            "Keep all the inputs in their order, the output, and each live instruction as it is.",
        ),
        Check(
            traced("remove_dead_code(program); program", "a = tanh(y); return x * 2 + 1"),
            "Build a new list, and do not change `program.instructions`.",
        ),
    ],
    "9.3": [
        Check(
            traced(
                KERNELS, "return x + y", "return tanh(x * 2) ** 2 + y", "return tanh(x) + y * 2"
            ),
            "Return a list of lists of instructions. Consecutive elementwise instructions share one"
            " kernel. Remember the last kernel too.",
        ),
        Check(
            traced(
                f"[kernel for kernel in {KERNELS} if kernel]",
                "return w @ tanh(x)",
                "return tanh(w @ x) + y",
                "return w @ (w @ x)",
                "return tanh(w @ (x * 2 + 1)) + tanh(y)",
            ),
            "A matmul is alone in its kernel. It ends the kernel before it, and the next"
            " instruction starts a new one.",
        ),
        Check(
            traced(KERNELS, "return w @ x", "return w @ (w @ tanh(x))") + ["fuse([])"],
            "No kernel may be empty, also where a matmul comes first or last, or there is no"
            " instruction.",
        ),
    ],
    "9.4": [
        Check(
            traced(STORED, "return x + y"),
            "Return a list of names. The program's output must be stored.",
        ),
        Check(
            traced(STORED, "return tanh(x * 2) + y"),
            "A result that is used only inside its kernel is not stored.",
        ),
        Check(
            traced(STORED, "return w @ tanh(x * 2)"),
            "Store a result that an instruction outside the kernel uses, and only results of this"
            " kernel.",
        ),
        Check(
            traced(
                f"'v0' in {STORED}",
                "a = x * 2; return w @ tanh(a) + a",
                "a = x * 2; b = tanh(a); c = w @ y; return a",
            ),
            "A result may be used inside its kernel and also be needed outside it. Then it must be"
            " stored. Look at the output, and at the instructions of all other kernels.",
        ),
        Check(
            traced(
                f"sorted(set({STORED}))",
                "a = x * 2; b = tanh(a); return a",
                "a = x * 2; b = tanh(a); c = w @ y; return a",
                "a = x * 2; return w @ tanh(a) + a",
            ),
            "Store only the output and the results that another kernel uses. The kernel's last"
            " result need not be one of them.",
        ),
        Check(
            traced(
                STORED,
                "for _ in range(12): x = x * 2; return x",
                "for _ in range(12): x = x * 2; return w @ x",
            ),
            "Compare whole names. On two strings, `in` looks for a substring, so `'v1' in 'v11'` is"
            " true.",
        ),
        Check(
            traced(
                STORED,
                "a = x * 2; b = y * 3; return w @ b + a * a",
                "v = [x * n for n in range(12)]; return w @ v[11] + v[2] + v[10] + v[0] + v[7]",
            ),
            "List each name once, in the order of the kernel's instructions.",
        ),
        Check(
            traced(
                "[stored_names(kernel, program) for kernel in fuse(program.instructions)]",
                "a = tanh(x); return tanh(w @ a) + a",
            ),
            "Any kernel may be given, and not only the first. List only its own results.",
        ),
    ],
    "9.5": [
        Check(examples, hint, undefined=UNDEFINED)
        for examples, hint in [
            (
                defined(LOOP.format("", ["v0"]) + "isinstance(source, str)", "return y + x"),
                ONE_STRING,
            ),
            (
                loop(["v0"], "np.array(variables['v0'])", "return y + x", "return tanh(x)"),
                "Put each statement on a line of its own, and make the array before the loop. In"
                " the indented body, read entry i of each array, and store entry i.",
            ),
            (
                loop(["v0"], "isinstance(variables['v0'], np.ndarray)", "return y + x"),
                "Store the results in a NumPy array, such as `np.empty(len(x))`, not in a list.",
            ),
            (
                defined(
                    LOOP.format("", ["v0"]) + RUN.format("x=np.array([1, 2])") + "variables['v0']",
                    "return tanh(x)",
                ),
                "Make an array of floats, as `np.empty(len(x))` does. If `x` holds integers, so do"
                " `np.empty_like(x)` and `np.zeros_like(x)`, and they cut off the fractions.",
            ),
            (
                loop(["v0"], "variables['v0']", "return x * -1.2345678", "return x ** 2"),
                "Write a plain number as it is, with all its digits and without `[i]`.",
            ),
            (
                loop(
                    ["v2"], "variables['v2']", "return tanh(x + y) * y", "return tanh(x) * (y + 1)"
                ),
                "Keep each result of the kernel in a variable, such as `v0_i`, and read it there.",
            ),
            (
                loop(["v0", "v1"], "variables['v0'], variables['v1']", "return tanh(x * y)"),
                "Store every name in `stored` in an array of its own, also if the loop uses it.",
            ),
            (
                defined(
                    LOOP.format("[1:]", ["v2"])
                    + RUN.format("v0=np.arange(5.0)")
                    + "variables['v2']",
                    "a = w @ x; return tanh(a) + a",
                ),
                "A result of an earlier kernel is an array, like an input. Take the length from the"
                " first argument of the kernel's first instruction.",
            ),
            (
                defined(
                    LOOP.format("", ["v1"])
                    + RUN.format("bias=np.array([0.5, -2]), h=np.array([3, 0.75])")
                    + "variables['v1']",
                    "return tanh(bias) * h",
                    inputs=UNSORTED,
                ),
                "An input may have any name. Each name that is not a result of this kernel is an"
                " array.",
            ),
            (
                loop(
                    ["v2"],
                    "sorted(name for name, value in variables.items() if np.shape(value) == (3,))",
                    "return tanh(x * 2) + y",
                ),
                "Make an array only for the names in `stored`. Any other result is one number.",
            ),
            (
                loop(
                    ["v0", "v2"],
                    f"{NO_COMMENTS}{LOOPS}, source.count('tanh(')",
                    "a = tanh(x); return a * a + a",
                ),
                "Write one `for` loop for the whole kernel, and compute each result once in it.",
            ),
        ]
    ],
    "9.6": [
        Check(examples, hint, undefined=NOT_COMPUTED)
        for examples, hint in [
            (defined(COMPILE + "isinstance(source, str)", "return x + y"), ONE_STRING),
            (
                defined(CALL, "return x + y", "return tanh(x * 2) + y"),
                "Return source that starts with `def compiled(...):` and lists all the inputs in"
                " order. Indent every line of each loop, and end with a `return`.",
            ),
            (
                defined(CALL, "return w @ x", "return w @ (w @ y)"),
                "A matmul gets no loop. Write it as one line, on whole arrays.",
            ),
            (
                defined(CALL, "a = x * 2; return tanh(w @ tanh(a)) * a - y / 3"),
                "Write every kernel in turn, and let each loop store its `stored_names`.",
            ),
            (
                defined(CALL, "a = x * 2; b = tanh(a); return a", "return y"),
                "Return `program.output`. It may be an input, and then there is no kernel.",
            ),
            (
                defined(
                    f"{COMPILE}import inspect; list(inspect.signature(load(source)).parameters)",
                    "return tanh(w @ h + bias) * x",
                    inputs=UNSORTED,
                ),
                "The parameters are the names in `inputs`, in the order that they were given.",
            ),
            (
                defined(COMPILE + NO_COMMENTS + LOOPS, "return x + y", "return w @ tanh(x)"),
                "A single elementwise op is also a loop, and a matmul is not. Test whether the"
                " kernel's op is in `ELEMENTWISE`, and not how long the kernel is.",
            ),
            (
                defined(
                    f"{COMPILE}{NO_COMMENTS}source.count('tanh('), source.count('@'), {LOOPS}",
                    "a = tanh(x); return x + y",
                    "a = x * 2; b = w @ a; return a + y",
                    "return (x * 2 + y) * y",
                ),
                "Remove the dead code first, and then fuse, so that these ops share one loop.",
            ),
            (
                defined(
                    f"{COMPILE}{NO_COMMENTS}[name + '[' in source for name in ('v0', 'v1')]",
                    "a = x * 2; b = a + y; c = w @ a; return b",
                ),
                "Store only what `stored_names` lists for the program without its dead code.",
            ),
        ]
    ],
}
