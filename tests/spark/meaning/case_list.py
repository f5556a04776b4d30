"""Reads a list of cases.

A line `[name]` starts the cases of a function, and a line that starts with `#` is a comment. Each other line is SQL, in
which `<<a; b>>` stands for each of its alternatives in turn. A line `@name = a; b` names alternatives for `<<@name>>`.
"""

import re
from itertools import product


def read_cases(path):
    """Gives each function's name with one of its cases."""
    function, named = None, {}
    for line in path.read_text(encoding="utf-8").split("\n"):
        if header := re.fullmatch(r"\[(\w+)]", line):
            function = header[1]
        elif definition := re.fullmatch(r"(@\w+) = (.*)", line):
            named[definition[1]] = alternatives(definition[2], named)
        elif line and not line.startswith("#"):
            pieces = re.split(r"<<(.*?)>>(?!>)", line)
            choices = [alternatives(piece, named) if place % 2 else [piece] for place, piece in enumerate(pieces)]
            for chosen in product(*choices):
                yield function, "".join(chosen)


def alternatives(text, named):
    return [choice for part in text.split("; ") for choice in (named[part] if part.startswith("@") else [part])]
