"""This module plays a seeded run of requests under faults, with commits and emptied caches in between."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from random import Random

from delta_sharing.rest_client import DataSharingRestClient
from requests.adapters import HTTPAdapter

from support.clients.answers import file_name
from support.clients.partner import actions
from support.faults.deployment import CHANGING, FaultDeployment
from support.faults.kinds import ALWAYS, FAULTS, SERVICES, Effect, Fault, Injection, stall
from support.faults.proxy import Cut
from support.faults.scenarios import SCENARIOS, URLS, Scenario, snapshot
from support.faults.tally import CUT_SHORT, PERMANENT, RIGHT, TRANSIENT, Tally, judge
from support.stack.internals import object_of, unpacked

SHARE_WITHOUT_FAULT = 0.4
# A stall or a kill takes seconds.
STEPS_PER_STALL, STEPS_PER_KILL = 1000, 500
MOST_VIOLATIONS = 20
TIMEOUT_SECONDS = 120
# The local gateway, rarely, puts its own error page in place of a function's reply.
GATEWAY_PAGE = "httpstatuses.com"
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


class Run:
    """A run is a sequence of steps. Each is one scenario, under one fault or none."""

    def __init__(self, deployment, seed):
        self.deployment = deployment
        self.seed = seed
        self.random = Random(seed)
        self.tally = Tally()
        self.steps = 0
        self.answered_ids = set()
        self._responses = []
        self._at_first_bytes = None

    def watch(self, monkeypatch):
        """Sees every reply of the gateway, whichever client asked."""
        send = HTTPAdapter.send

        def send_and_note(adapter, request, **options):
            response = send(adapter, request, **options)
            if request.url.startswith(self.deployment.functions.endpoint) and "/invocations" not in request.url:
                self._responses.append(response)
                if self._at_first_bytes:
                    response.raw._fp.peek(1)
                    self._at_first_bytes()
            return response

        monkeypatch.setattr(HTTPAdapter, "send", send_and_note)

    def play(self, requests):
        random = self.random
        tally = self.tally
        self._begin()
        while tally.statuses.total() < requests and len(tally.violations) < MOST_VIOLATIONS:
            if self.steps % STEPS_PER_STALL == STEPS_PER_STALL // 4:
                silence = Fault("stall", random.choice(SERVICES), stall)
                self.step(BY_NAME["files"], self._injection(silence, share=1, most=1))
            if self.steps % STEPS_PER_KILL == 0:
                random.choice([self._kill_worker, self._kill_in_mid_response])()
            [scenario] = random.choices(SCENARIOS, [scenario.weight for scenario in SCENARIOS])
            self._disturb(scenario)
            self.step(scenario, None if random.random() < SHARE_WITHOUT_FAULT else self._any_injection(scenario))
        self._end()
        return tally

    def _begin(self):
        """However short the run, it has every fault but a stall, and every scenario on emptied caches."""
        deployment = self.deployment
        for name in CHANGING:
            deployment.commit(name)
        for fault in FAULTS:
            # A transaction that meets nothing but conflicts would be tried for many seconds.
            injection = self._injection(fault, share=1, most=3 if fault.needs else ALWAYS)
            self.step(next(filter(_meets(fault), SCENARIOS)), injection)
        self._kill_worker()
        self._kill_in_mid_response()
        for empty in (deployment.empty_cache_table, deployment.empty_work_bucket, deployment.empty_memory):
            empty()
        for scenario in SCENARIOS:
            self.step(scenario, self._any_injection(scenario))

    def _end(self):
        """The faults must have poisoned neither the functions' memory nor the caches that they share."""
        for scenario in SCENARIOS:
            self.step(scenario, None)
        self.deployment.empty_memory()
        for scenario in SCENARIOS:
            if scenario.name.startswith(("snapshot", "iceberg")):
                self.step(scenario, None)

        records = self.deployment.catalog.items("AuditTable", outcome="success")
        for request in self.answered_ids - {record["request_id"]["S"] for record in records}:
            self._violation(f"request {request} was answered without an audit record")

    def _disturb(self, scenario):
        deployment = self.deployment
        random = self.random
        if random.random() < (0.2 if scenario.table else 0.005):
            deployment.commit(scenario.table or random.choice(CHANGING))
        if random.random() < 0.005:
            caches = [deployment.empty_cache_table, deployment.empty_work_bucket, deployment.empty_memory]
            for empty in random.sample(caches, random.choice([1, 2, 3, 3])):
                empty()

    def _injection(self, fault, **options):
        drawn = {"share": self.random.choice(fault.shares), "tries": self.random.choice(fault.tries)}
        # Its own generator, since the number of calls differs from run to run and must not shift the schedule.
        return Injection(fault, Random(self.random.random()), **drawn | options)

    def _any_injection(self, scenario):
        faults = [fault for fault in FAULTS if _meets(fault)(scenario)]
        return self._injection(*self.random.choices(faults, [fault.weight for fault in faults]))

    def _kill_worker(self):
        def kill(injection, proxy, call):
            proxy.forward(call)
            self.deployment.functions.processes.replace("worker")
            return Cut()

        def writes_a_copy(call):
            return call.method == "PUT" and "/copies/" in call.path

        self.deployment.commit("masked")
        fault = Fault("killed worker", "S3", kill, matches=writes_a_copy)
        self.step(BY_NAME["snapshot of masked"], self._injection(fault, share=1, most=1))

    def _kill_in_mid_response(self):
        """The function waits for its last segment, and dies once the client has the first of its bytes."""
        deployment = self.deployment
        last = file_name(actions(deployment.table("long").query())[-1]["url"]).encode()
        deployment.functions.processes.replace("query-table")

        def is_last_segment(call):
            return (
                call.method == "GET"
                and "/snapshots/" in call.path
                and last in unpacked(deployment.lake, object_of(call))
            )

        self._at_first_bytes = lambda: deployment.functions.processes.replace("query-table")
        injection = self._injection(
            Fault("killed in mid-response", "S3", stall, matches=is_last_segment), share=1, tries=9
        )
        scenario = Scenario("snapshot of long", lambda *given: snapshot("long", *given), 0, URLS)
        outcome = self.step(scenario, injection)
        self._at_first_bytes = None
        if outcome != CUT_SHORT:
            self._violation(f"the function was to die in mid-response, and the outcome was: {outcome}")

    def step(self, scenario, injection):
        self.steps += 1
        seed = self.random.random()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        spare = "worker" in scenario.uses
        while True:
            result, last = self._attempt(scenario, injection, Random(seed))
            effect = injection.fault.effect if injection and injection.injected else None
            if last is None or last.status_code < 500 or time.monotonic() > deadline:
                break
            if effect in (Effect.TRANSIENT, Effect.REFUSING):
                break
            if "being prepared" not in last.text and GATEWAY_PAGE not in last.text:
                # The next request learns of a job that failed in an earlier step, once.
                if not spare:
                    break
                spare = False
        if injection:
            injection.over.set()
            self.tally.faults[injection.fault.kind, injection.fault.service] += injection.injected
        self.deployment.settle()

        outcome, is_allowed = judge(scenario, effect, result, last, is_killed=bool(self._at_first_bytes))
        self.tally.outcomes[outcome, bool(effect)] += 1
        self.tally.scenarios[scenario.name, bool(effect)] += 1
        if not is_allowed:
            request = None if last is None else last.headers.get("x-request-id")
            self._violation(f"{scenario.name}, under {injection}: {outcome}. Request {request}: {result!r:.600}")
        return outcome

    def _violation(self, text):
        # With that address in its message, a failed test would be run again.
        self.tally.violations.append(f"Seed {self.seed}, step {self.steps}: {text}".replace(GATEWAY_PAGE, "..."))

    def _attempt(self, scenario, injection, random):
        """What the scenario returned or raised, and its last response."""
        self._responses.clear()
        self.deployment.injection = injection
        try:
            result = scenario.run(self.deployment, random)
        except Exception as error:
            result = error
        self.deployment.injection = None
        self.tally.statuses.update(response.status_code for response in self._responses)
        self.answered_ids.update(response.headers["x-request-id"] for response in self._responses if response.ok)
        return result, self._responses[-1] if self._responses else None


def _meets(fault):
    return lambda scenario: (fault.needs or fault.service) in scenario.uses


def run_and_check(server, lake, new_functions, monkeypatch, requests, seeds):
    """One run for each seed, side by side on deployments of their own, since a run mostly waits for retries."""
    # The official client would hide a 5xx behind its retries, and prints statistics of each change feed.
    monkeypatch.setattr(DataSharingRestClient.__init__, "__defaults__", (0,))
    monkeypatch.setattr("delta_sharing.reader.print", lambda text: None, raising=False)
    with ExitStack() as stack, ThreadPoolExecutor(len(seeds)) as pool:
        runs = [Run(stack.enter_context(closing(FaultDeployment(server, lake, new_functions))), seed) for seed in seeds]
        for run in runs:
            run.watch(monkeypatch)
        tally = sum(pool.map(lambda run: run.play(requests / len(runs)), runs), Tally())
    print(tally)

    assert not tally.violations, "\n".join(tally.violations)
    assert all(tally.faults[fault.kind, fault.service] for fault in FAULTS)
    assert tally.faults["killed worker", "S3"] and tally.faults["killed in mid-response", "S3"]
    # Neither did the faults pass unnoticed, nor did they fail everything.
    assert tally.outcomes[TRANSIENT, True] and tally.outcomes[PERMANENT, True]
    assert tally.outcomes[RIGHT, True] > sum(steps for (_, met), steps in tally.outcomes.items() if met) / 4
    return tally
