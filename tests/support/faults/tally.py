"""This module judges each step of a run of faults, and counts the outcomes."""

from collections import Counter
from dataclasses import dataclass, field, fields

from support.faults.kinds import SERVICES, Effect

RIGHT, TRANSIENT, PERMANENT, CUT_SHORT = "right", "429 or 5xx", "4xx", "cut short, and the client raised"


def judge(scenario, effect, result, last, is_killed):
    """The outcome in words, and whether it is allowed. `effect` is None where no fault was met."""
    status = None if last is None else last.status_code
    if scenario.refusal and status == 200:
        return "LET IN", False
    if not isinstance(result, Exception):
        got, expected = result
        return (RIGHT, effect != Effect.REFUSING) if got == expected else ("WRONG", False)
    if status is None:
        return "no reply", False
    if status == scenario.refusal:
        return "refused, as it must be", True
    if status == 429 or status >= 500:
        return TRANSIENT, effect in (Effect.TRANSIENT, Effect.REFUSING)
    if status >= 400:
        return PERMANENT, effect == Effect.PERMANENT and status in (400, 424)
    if is_killed or "This response is incomplete" in last.text:
        return CUT_SHORT, effect is not None
    return "a whole reply that was of no use", False


@dataclass
class Tally:
    """A tally holds the counts and the violations of a run."""

    statuses: Counter = field(default_factory=Counter)
    # By kind and service.
    faults: Counter = field(default_factory=Counter)
    # By outcome or by scenario, and whether the step met a fault.
    outcomes: Counter = field(default_factory=Counter)
    scenarios: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)

    def __add__(self, other):
        return Tally(*(getattr(self, part.name) + getattr(other, part.name) for part in fields(self)))

    def __str__(self):
        def table(title, counts, columns):
            names = sorted({name for name, _ in counts})
            return [(title, *columns), *((name, *(counts[name, key] for key in columns.values())) for name in names)]

        fault_columns = {"No fault": False, "A fault": True}
        tables = [
            [("Status", "Requests"), *sorted(self.statuses.items())],
            table("Calls that met", self.faults, {service: service for service in SERVICES}),
            table("Scenario", self.scenarios, fault_columns),
            table("Outcome", self.outcomes, fault_columns),
        ]
        lines = []
        for rows in tables:
            lines += [*(f"{name!s:34}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows), ""]
        totals = f"{self.statuses.total()} requests, {self.faults.total()} faults, {len(self.violations)} violations"
        return "\n".join([*lines, totals])
