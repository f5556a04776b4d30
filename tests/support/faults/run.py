"""A seeded run of requests under faults, with commits and emptied caches in between."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from random import Random

from delta_sharing.rest_client import DataSharingRestClient
from requests.adapters import HTTPAdapter

from support.clients.answers import file_name
from support.clients.partner import actions
from support.faults.deployment import CHANGING, Scene
from support.faults.kinds import ALWAYS, FAULTS, SERVICES, Effect, Fault, Spell, stall
from support.faults.proxy import Cut
from support.faults.requests import ERRANDS, URLS, Errand, snapshot
from support.faults.tally import CUT_SHORT, PERMANENT, RIGHT, TRANSIENT, Tally, judge
from support.stack.internals import object_of, unpacked

CALM_SHARE = 0.4
# A stall or a kill takes seconds.
STEPS_PER_STALL, STEPS_PER_KILL = 1000, 500
MOST_BREACHES = 20
TIMEOUT_SECONDS = 120
# The local gateway, rarely, puts its own error page in place of a function's reply.
GATEWAY_PAGE = "httpstatuses.com"
BY_NAME = {errand.name: errand for errand in ERRANDS}


class Run:
    """Its steps come one after another. Each is one errand, under one fault or none."""

    def __init__(self, scene, seed):
        self.scene, self.seed, self.chance = scene, seed, Random(seed)
        self.tally, self.steps, self.answered_ids = Tally(), 0, set()
        self._responses, self._at_first_bytes = [], None

    def watch(self, monkeypatch):
        """Sees every reply of the gateway, whichever client asked."""
        send = HTTPAdapter.send

        def send_and_note(adapter, request, **options):
            response = send(adapter, request, **options)
            if request.url.startswith(self.scene.functions.endpoint) and "/invocations" not in request.url:
                self._responses.append(response)
                if self._at_first_bytes:
                    response.raw._fp.peek(1)
                    self._at_first_bytes()
            return response

        monkeypatch.setattr(HTTPAdapter, "send", send_and_note)

    def play(self, requests):
        chance, tally = self.chance, self.tally
        self._begin()
        while tally.statuses.total() < requests and len(tally.breaches) < MOST_BREACHES:
            if self.steps % STEPS_PER_STALL == STEPS_PER_STALL // 4:
                silence = Fault("stall", chance.choice(SERVICES), stall)
                self.step(BY_NAME["files"], self._spell(silence, share=1, most=1))
            if self.steps % STEPS_PER_KILL == 0:
                chance.choice([self._kill_worker, self._kill_in_mid_response])()
            [errand] = chance.choices(ERRANDS, [errand.weight for errand in ERRANDS])
            self._disturb(errand)
            self.step(errand, None if chance.random() < CALM_SHARE else self._any_spell(errand))
        self._end()
        return tally

    def _begin(self):
        """However short the run, it has every fault but a stall, and every errand on emptied caches."""
        scene = self.scene
        for name in CHANGING:
            scene.commit(name)
        for fault in FAULTS:
            # A transaction that meets nothing but conflicts would be tried for many seconds.
            spell = self._spell(fault, share=1, most=3 if fault.needs else ALWAYS)
            self.step(next(filter(_meets(fault), ERRANDS)), spell)
        self._kill_worker()
        self._kill_in_mid_response()
        for empty in (scene.empty_cache_table, scene.empty_work_bucket, scene.empty_memory):
            empty()
        for errand in ERRANDS:
            self.step(errand, self._any_spell(errand))

    def _end(self):
        """The faults must have poisoned neither the functions' memory nor the caches that they share."""
        for errand in ERRANDS:
            self.step(errand, None)
        self.scene.empty_memory()
        for errand in ERRANDS:
            if errand.name.startswith(("snapshot", "iceberg")):
                self.step(errand, None)

        records = self.scene.catalog.items("AuditTable", outcome="success")
        for request in self.answered_ids - {record["request_id"]["S"] for record in records}:
            self._breach(f"request {request} was answered without an audit record")

    def _disturb(self, errand):
        scene, chance = self.scene, self.chance
        if chance.random() < (0.2 if errand.table else 0.005):
            scene.commit(errand.table or chance.choice(CHANGING))
        if chance.random() < 0.005:
            caches = [scene.empty_cache_table, scene.empty_work_bucket, scene.empty_memory]
            for empty in chance.sample(caches, chance.choice([1, 2, 3, 3])):
                empty()

    def _spell(self, fault, **options):
        drawn = {"share": self.chance.choice(fault.shares), "tries": self.chance.choice(fault.tries)}
        # Its own chance, since the number of calls differs from run to run and must not shift the schedule.
        return Spell(fault, Random(self.chance.random()), **drawn | options)

    def _any_spell(self, errand):
        faults = [fault for fault in FAULTS if _meets(fault)(errand)]
        return self._spell(*self.chance.choices(faults, [fault.weight for fault in faults]))

    def _kill_worker(self):
        def kill(spell, proxy, call):
            proxy.forward(call)
            self.scene.functions.processes.replace("worker")
            return Cut()

        def writes_a_copy(call):
            return call.method == "PUT" and "/copies/" in call.path

        self.scene.commit("masked")
        fault = Fault("killed worker", "S3", kill, matches=writes_a_copy)
        self.step(BY_NAME["snapshot of masked"], self._spell(fault, share=1, most=1))

    def _kill_in_mid_response(self):
        """The function waits for its last segment, and dies once the client has the first of its bytes."""
        scene = self.scene
        last = file_name(actions(scene.table("long").query())[-1]["url"]).encode()
        scene.functions.processes.replace("query-table")

        def is_last_segment(call):
            return call.method == "GET" and "/snapshots/" in call.path and last in unpacked(scene.lake, object_of(call))

        self._at_first_bytes = lambda: scene.functions.processes.replace("query-table")
        spell = self._spell(Fault("killed in mid-response", "S3", stall, matches=is_last_segment), share=1, tries=9)
        errand = Errand("snapshot of long", lambda *given: snapshot("long", *given), 0, URLS)
        outcome = self.step(errand, spell)
        self._at_first_bytes = None
        if outcome != CUT_SHORT:
            self._breach(f"the function was to die in mid-response, and the outcome was: {outcome}")

    def step(self, errand, spell):
        self.steps += 1
        seed, deadline, spare = self.chance.random(), time.monotonic() + TIMEOUT_SECONDS, "worker" in errand.uses
        while True:
            result, last = self._attempt(errand, spell, Random(seed))
            effect = spell.fault.effect if spell and spell.injected else None
            if last is None or last.status_code < 500 or time.monotonic() > deadline:
                break
            if effect in (Effect.TRANSIENT, Effect.REFUSING):
                break
            if "being prepared" not in last.text and GATEWAY_PAGE not in last.text:
                # The next request learns of a job that failed in an earlier step, once.
                if not spare:
                    break
                spare = False
        if spell:
            spell.over.set()
            self.tally.faults[spell.fault.kind, spell.fault.service] += spell.injected
        self.scene.settle()

        outcome, is_allowed = judge(errand, effect, result, last, is_killed=bool(self._at_first_bytes))
        self.tally.outcomes[outcome, bool(effect)] += 1
        self.tally.errands[errand.name, bool(effect)] += 1
        if not is_allowed:
            request = None if last is None else last.headers.get("x-request-id")
            self._breach(f"{errand.name}, under {spell}: {outcome}. Request {request}: {result!r:.600}")
        return outcome

    def _breach(self, text):
        # With that address in its message, a failed test would be run again.
        self.tally.breaches.append(f"Seed {self.seed}, step {self.steps}: {text}".replace(GATEWAY_PAGE, "..."))

    def _attempt(self, errand, spell, chance):
        """What the errand returned or raised, and its last response."""
        self._responses.clear()
        self.scene.spell = spell
        try:
            result = errand.run(self.scene, chance)
        except Exception as error:
            result = error
        self.scene.spell = None
        self.tally.statuses.update(response.status_code for response in self._responses)
        self.answered_ids.update(response.headers["x-request-id"] for response in self._responses if response.ok)
        return result, self._responses[-1] if self._responses else None


def _meets(fault):
    return lambda errand: (fault.needs or fault.service) in errand.uses


def run_and_check(server, lake, new_functions, monkeypatch, requests, seeds):
    """One run for each seed, side by side on deployments of their own, since a run mostly waits for retries."""
    # The official client would hide a 5xx behind its retries, and prints statistics of each change feed.
    monkeypatch.setattr(DataSharingRestClient.__init__, "__defaults__", (0,))
    monkeypatch.setattr("delta_sharing.reader.print", lambda text: None, raising=False)
    with ExitStack() as stack, ThreadPoolExecutor(len(seeds)) as pool:
        runs = [Run(stack.enter_context(closing(Scene(server, lake, new_functions))), seed) for seed in seeds]
        for run in runs:
            run.watch(monkeypatch)
        tally = sum(pool.map(lambda run: run.play(requests / len(runs)), runs), Tally())
    print(tally)

    assert not tally.breaches, "\n".join(tally.breaches)
    assert all(tally.faults[fault.kind, fault.service] for fault in FAULTS)
    assert tally.faults["killed worker", "S3"] and tally.faults["killed in mid-response", "S3"]
    # Neither did the faults pass unnoticed, nor did they fail everything.
    assert tally.outcomes[TRANSIENT, True] and tally.outcomes[PERMANENT, True]
    assert tally.outcomes[RIGHT, True] > sum(steps for (_, met), steps in tally.outcomes.items() if met) / 4
    return tally
