"""Draws random SQL from a grammar.

A grammar is two lists of cases, whose headings are kinds of SQL such as `[text]`. In a line, `$text` stands for any SQL
of that kind. A line of `<name>_branches.txt` uses up one level of depth, and one of `<name>_leaves.txt` does not.
"""

import re
from collections import defaultdict
from pathlib import Path

from spark.meaning.case_list import read_cases

BRANCHING = 0.6


class Grammar:
    def __init__(self, name, random):
        self.branches = read_forms(f"{name}_branches.txt")
        self.leaves = read_forms(f"{name}_leaves.txt")
        self.random = random

    def draw_branch(self, depth):
        """Each branch of each kind is as likely as any other to be the root."""
        roots = [form for forms in self.branches.values() for form in forms]
        return self.fill(self.random.choice(roots), depth - 1)

    def draw(self, kind, depth):
        if depth > 0 and kind in self.branches and self.random.random() < BRANCHING:
            return self.fill(self.random.choice(self.branches[kind]), depth - 1)
        return self.fill(self.random.choice(self.leaves[kind]), depth)

    def fill(self, form, depth):
        return re.sub(r"\$([a-z_]+)", lambda place: self.draw(place[1], depth), form)


def read_forms(file_name):
    forms = defaultdict(list)
    for kind, form in read_cases(Path(__file__).with_name("grammars") / file_name):
        forms[kind].append(form)
    return dict(forms)
