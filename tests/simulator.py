"""The real policy in a made-up world: a virtual clock, and agents, checks, git and a user that a seed drives.

The world knows which snapshots are broken and what is really on the branch, so it can tell when the policy is wrong.
Trouble ends at some point, after which a user who follows the advice of `status` must be able to finish the goal.
"""

from collections import Counter
from functools import partial
from random import Random
from typing import Union

import msgspec
from msgspec.structs import replace
from simulated_checks import FLAKY_TEST, WEAKENED_TEST, Checks
from simulated_examples import Examples
from simulated_objections import Objections
from simulated_reviews import Reviews
from simulated_revisions import Revisions

from goalward.plan.graph import cycles
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import decide as policy
from goalward.policy import events as on
from goalward.policy import reasons, status, strength, verdict
from goalward.policy.branch import merges
from goalward.policy.calls.by_hand import HOST
from goalward.policy.calls.health import is_resting, usable
from goalward.policy.checks import proof
from goalward.policy.checks.state import check_key
from goalward.policy.examples.results import checks_to_run
from goalward.policy.fold import apply
from goalward.policy.gate import audit, decision, rulings, sweep
from goalward.policy.gate.duties import duties
from goalward.policy.planning import revisions
from goalward.policy.queue import admission
from goalward.policy.records import (
    Basis,
    Choice,
    Failure,
    Flags,
    Merge,
    Refusal,
    Rules,
    Usage,
    Work,
)
from goalward.policy.reviews.lenses import BY_MODE
from goalward.policy.state import State
from goalward.policy.tasks import schedule
from goalward.policy.tasks.index import with_replacements

EVENTS = msgspec.json.Decoder(list[tuple[float, Union[*on.Event.__subclasses__()]]])
STATE = msgspec.json.Decoder(State)
FAILURES = ("limit", "quota", "outage", "login", "overflow", "crash", "crash", "timeout", "wedged", "interrupted")
MOST_CALLS = 60  # for each task, in one run with nobody interfering


class World:
    def __init__(self, seed):
        self.dice = dice = Random(seed)
        self.state, self.journal, self.now = State(), [], 1e9
        self.commits = {"base": ("", ())}  # id: its parent, and the snapshots in it as (task, snapshot)
        self.branch = "base"
        self.broken, self.objected, self.checked, self.deserved = set(), set(), {"base"}, set()
        self.cheats = set()  # broken snapshots, and commits made by hand, that edit the test which they break
        self.untested = set()  # snapshots whose new function no test notices
        self.accused = {}  # by a finding's title: the cheats that it is about
        self.mends = {}  # by snapshot: the work of its group that it was sent back for, and puts right
        self.checks = Checks(self, seed)
        self.objections = Objections(self)
        self.examples = Examples(self, seed)
        self.reviews = Reviews(self, seed)
        self.revisions = Revisions(self, seed)
        self.running = {}  # step: when it ends
        self.waiting = {}  # step: the length of the journal when it began to wait for a change
        self.seen, self.serial, self.calls, self.idle_steps = Counter(), 0, 0, 0
        self.trouble = dice.choice((0, 0.1, 0.2, 0.4, 1))
        self.agents = ("a", "b", "c")[: dice.randint(1, 3)]
        self.cursed = {agent: dice.choice(FAILURES[3:]) for agent in self.agents if dice.random() < 0.1}
        self.visits = sorted(self.now + dice.uniform(0, 150) for _ in range(dice.choice((0, 1, 3, 8))))
        self.idleness = Random(seed)  # decides which builders change nothing
        self.grouping, self.files = dice.choice((0, 0, 0.5)), dice.choice((2, 5, 30))

    def unlucky(self, weight=1.0):
        return self.dice.random() < self.trouble * weight

    def fresh(self, kind):
        self.serial += 1
        return f"{kind}{self.serial}"

    # Plans

    def task(self, earlier, name=""):
        dice, name = self.dice, name or self.fresh("T")
        return Task(
            name,
            self.fresh("Do "),
            check=Check(f"check {name}") if dice.random() < 0.7 else None,
            files=tuple({f"f{dice.randrange(self.files)}.py": 0 for _ in range(dice.randint(0, 2))}),
            after=tuple(dice.sample(earlier, min(len(earlier), dice.choice((0, 0, 1, 2))))),
            group=dice.choice("gh") if dice.random() < self.grouping else "",
            agent=dice.choice(self.agents) if dice.random() < 0.1 else "",
            mode=dice.choice(("",) * 17 + ("loop", "one-shot", "direct")),
            milestone=dice.random() < 0.1,
            claimed_done=dice.random() < 0.04,
        )

    def is_valid(self, tasks):
        """As the plan's own validation has it: no cycle between tasks, nor between the units in which they land."""
        unit, needs = {task.id: task.group or task.id for task in tasks}, {}
        if any(need not in unit for task in tasks for need in task.after):
            return False
        tasks = [
            replace(t, after=tuple(n for n in t.after if n in unit)) for t in with_replacements(tasks, self.state.tasks)
        ]
        for task in tasks:
            needs.setdefault(unit[task.id], []).extend(unit[n] for n in task.after if unit[n] != unit[task.id])
        return not cycles(needs) and not cycles({task.id: task.after for task in tasks})

    def more_tasks(self, count, tasks=(), **fields):
        new = ()
        for _ in range(count):
            task = replace(self.task([task.id for task in tasks + new]), **fields)
            new += (task if self.is_valid((*tasks, *new, task)) else replace(task, group="", after=()),)
        return new

    def open(self):
        dice, criteria = self.dice, [Criterion("AC-1", "Suite", check=Check("suite"))]
        criteria += [Criterion("AC-2", "Slow", check=Check("slow"), final=True)] * (dice.random() < 0.4)
        criteria += [Criterion("AC-3", "Judged")] * (dice.random() < 0.2)
        review = self.reviews.draw_mode()
        rules = Rules(
            roles=dict.fromkeys(("plan", "build", "review", "judge"), tuple(map(Choice, self.agents))),
            caps={"a": 1} if dice.random() < 0.15 else {},
            jobs=dice.randint(1, 5),
            check_jobs=dice.choice((None, 1, 2, 8)),
            review=review,
            review_every=dice.randint(2, 6),
            milestones_asked=self.reviews.dice.random() < 0.3,
            lenses=BY_MODE[review][:2],
            attempts=dice.randint(1, 3),
            rounds=dice.choice((1, 3, 20)),
            time=dice.choice((None,) * 9 + (60,)),
            cost=dice.choice((None,) * 9 + (5,)),
        )
        plan = Plan("Goal", criteria=tuple(criteria), tasks=self.more_tasks(dice.randint(1, dice.choice((6, 12, 24)))))
        plan = replace(plan, examples=self.examples.draw(plan.tasks))
        opened = on.Opened("g", plan, "base", "base", judged_unless_shown=len(plan.tasks) % 2 == 0)
        self.record(opened, on.Configured(Flags(), rules), on.Drafted(plan))
        self.record(on.Approved(), on.RunStarted(), on.BasisSeen(Basis(copied="files")))

    # The journal, and what must hold at each event

    def record(self, *events):
        state = self.state
        for event in events:
            self.seen[type(event).__name__] += 1
            self.journal.append((self.now, event))
            assert len(self.journal) < 20_000, "the run never ends"
            if isinstance(event, on.CallStarted):
                self.check_start(event.call)
            if isinstance(event, on.Queued):
                self.check_queued(event.tasks)
            self.examples.check_event(event)
            self.reviews.check_event(event)
            self.revisions.check_event(event)
            if isinstance(event, on.Waived):  # the user says that the test was out of date
                self.broken -= self.accused.get(state.reviews.findings[event.finding].finding.title, set())
            self.seen["early"] += isinstance(event, on.Refused) and event.is_early
            failures = state.tasks[event.task].failures if isinstance(event, on.Refused) else None
            apply(state, event, self.now, self.now - 1e9)
            if failures is not None:
                self.objections.check_cost(event, state.tasks[event.task].failures > failures)
            if failures is not None and state.tasks[event.task].failures > failures:
                cause = "a flaky test" if FLAKY_TEST in event.refusal.reason else "others"
                assert event.task in self.deserved, f"{event.task} is blamed for {cause}"

    def check_start(self, call):
        state = self.state
        self.calls += 1
        assert self.calls <= MOST_CALLS * (len(state.tasks) + 1), "calls are not bounded"
        if call.choice.agent != HOST:
            assert not (state.run.paused or state.run.stopped), "a call starts in a run that was halted"
            assert state.calls.spent.cost < (state.rules.cost or 1e9), "a call starts beyond the budget"
            assert usable(state, call.choice), "an agent that cannot work is called"
            assert not is_resting(state, call.choice, self.now), "a resting agent is called"
        if call.role == "review" and not state.branch.merge:
            self.reviews.check_start(call)
        if call.purpose == "milestone":
            assert call.commit == state.branch.tip, "a milestone is reviewed on an old tree"
        if call.purpose == "build":
            self.deserved.discard(call.task)
            assert not self.collides(call.task), "overlapping tasks run together"
            assert call.choice.agent == HOST or len(self.builders()) < state.rules.jobs, "too many builders"
            there = {task for task, _ in self.commits[call.commit][1]}.union(call.upon)
            assert there >= state.unfinished.intersection(state.index.tasks[call.task].after), "a need is missing"

    def check_queued(self, tasks):
        beneath = {other for task in tasks for other in self.state.tasks[task].upon}.intersection(self.state.tasks)
        assert all(self.state.tasks[other].phase != "running" for other in beneath), "it does not wait for its basis"

    def builders(self):
        return [
            call for call in self.state.calls.open.values() if call.purpose == "build" and call.choice.agent != HOST
        ]

    def collides(self, task):
        specs, files = self.state.specs, set(self.state.specs[task].files)
        others = [
            call.task for call in self.state.calls.open.values() if call.purpose == "build" and call.task in specs
        ]
        return any(other == task or files.intersection(specs[other].files) for other in others)

    def check_builders_are_busy(self):
        state = self.state
        if (
            state.run.paused
            or state.run.stopped
            or policy.over_budget(state)
            or len(self.builders()) >= state.rules.jobs
        ):
            return
        if any(not entry.commit for entry in state.queue.entries):  # which takes a moment
            return
        unchecked = [entry.task for entry in state.queue.entries if not entry.passed]
        written = {path for task in unchecked for path in state.specs[task].files + state.work_of(task).paths}
        retried = [state.tasks[call.task].work for call in state.calls.open.values() if call.task in state.tasks]
        written.update(path for work in retried if work for path in work.paths)
        for name in state.unfinished:
            task = state.index.tasks[name]
            if state.tasks[name].phase != "pending" or task.mode == "direct" or task.group or self.collides(name):
                continue
            if revisions.holds_back(state, name):
                continue
            if state.unfinished.intersection(task.after).issubset(e.task for e in state.queue.entries if e.passed):
                free = any(map(self.is_free, [task.agent] if task.agent else self.agents))
                files = task.files + (state.work_of(name).paths if state.tasks[name].work else ())
                assert not free or written.intersection(files), f"a builder idles while {name} is ready"

    def is_free(self, agent):
        healths = [health for key, health in self.state.calls.health.items() if key.partition(":")[0] == agent]
        is_held_back = any(health.until > self.now or health.cap or health.crashes > 1 for health in healths)
        is_out = any(health.logged_out or health.false_starts > 1 for health in healths)
        return not is_held_back and not is_out and agent not in self.state.rules.caps

    # The coordinator

    def coordinate(self):
        self.calls = 0
        self.follow_branch()
        while True:
            state, before = self.state, -1
            while before != len(self.journal):
                before = len(self.journal)
                for event in policy.decide(state, self.now):
                    self.record(event)
            self.check_builders_are_busy()
            self.running = {step: self.running.get(step) or self.end_of(step) for step in policy.steps(state)}
            active = [step for step in self.running if self.waiting.get(step) != len(self.journal)]
            step = min(active, key=self.running.get, default=None)
            due = [max(self.running[step], self.now)] if step else []
            if wake := policy.wake_time(state, self.now):
                due.append(wake)
            if not due:
                return
            self.now = min(due + self.visits[:1])
            if self.visits and self.now >= self.visits[0]:
                self.visits.pop(0)
                self.interfere()
            elif step and self.now >= self.running[step]:
                del self.running[step]
                getattr(self, step.kind)(step)
                was_idle = before == len(self.journal) and self.waiting.get(step) != before
                self.idle_steps = self.idle_steps + 1 if was_idle else 0
                assert self.idle_steps < 5, f"{step} is wanted for ever"

    def end_of(self, step):
        return self.now + self.dice.uniform(0, {"call": 30, "gate": 20, "sweep": 20, "prove": 20}.get(step.kind, 2))

    def crash(self):
        """The next coordinator starts from the stored events, or from a snapshot."""
        if self.dice.random() < 0.5 and not self.state.branch.merge and (entries := admission.landable(self.state)):
            self.move_branch(entries)
        replayed, restored = State(), STATE.decode(msgspec.json.encode(self.state))
        for at, event in EVENTS.decode(msgspec.json.encode(self.journal)):
            apply(replayed, event, at, at - 1e9)
        assert replayed == restored == self.state, "the stored state is not the live one"
        self.state, self.running = self.dice.choice((replayed, restored)), {}
        self.seen["crash"] += 1
        if self.dice.random() < 0.3:  # told to a goal that is not running
            self.dice.choice((self.steer, self.drop, self.edit))()
        self.record(on.RunStarted())
        self.follow_branch()
        for call in self.builders() if self.dice.random() < 0.5 else ():  # a reboot
            self.record(on.CallEnded(call.id, failure=Failure("interrupted")))

    def follow_branch(self):
        state = self.state
        if self.branch == state.branch.tip:
            return
        stacked = [entry.commit for entry in state.queue.entries]
        if self.branch in stacked and state.queue.entries[last := stacked.index(self.branch)].passed:
            self.record(admission.landing_of(state.queue.entries[: last + 1]))
        else:
            ours = {task: self.branch for task, _ in self.commits[self.branch][1]}
            lost = tuple(task for task, progress in state.tasks.items() if progress.commit and task not in ours)
            self.record(on.Moved(self.branch, self.branch, ours, lost))

    # Steps

    def unmended(self, commit):
        """The snapshots in a commit, less those whose faults another of them mends."""
        snapshots = {snapshot for _, snapshot in self.commits[commit][1]}
        return snapshots.difference(*(self.mends.get(snapshot, ()) for snapshot in snapshots))

    def is_broken(self, commit):
        return bool(self.unmended(commit) & self.broken)

    def cancel(self, step):
        self.record(on.CallEnded(step.about, failure=Failure("interrupted")))

    def call(self, step):
        dice, call = self.dice, self.state.calls.open[step.about]
        kind = self.cursed.get(call.choice.agent) or (self.unlucky(0.3) and dice.choice(FAILURES))
        until = dice.choice((None, self.now + dice.uniform(0, 300)))
        failure = Failure(kind, kind, until, of_model=kind == "limit" and dice.random() < 0.5, idle=dice.random() < 0.3)
        ended = on.CallEnded(call.id, Usage(9, 9, 0.5), failure=failure if kind else None)
        if call.purpose == "build":
            self.build(call, ended)
        elif kind or self.unlucky(0.2):
            self.record(ended if kind else replace(ended, unusable="no reply"))
        else:
            self.record(ended)
            self.record(*getattr(self, call.role)(call))

    def build(self, call, ended):
        snapshot, spec = self.fresh("work"), self.state.specs.get(call.task)
        if self.unlucky(0.8):
            self.broken.add(snapshot)
        if ended.failure or snapshot in self.broken:
            self.deserved.add(call.task)
        elif self.is_broken(call.commit) and self.dice.random() < 0.3:
            ended = replace(ended, failure=Failure("crash", "what it was given does not compile"))
        if spec and spec.group and self.state.tasks[call.task].refusal:
            mates = set(call.upon).intersection(self.state.index.group(call.task))
            self.mends[snapshot] = {self.state.work_of(mate).commit for mate in mates}
        work = self.reviews.sized(Work(call.commit, snapshot, snapshot, (spec and spec.files) or ("unlisted.py",)))
        if snapshot in self.broken and self.dice.random() < 0.2:
            self.cheats.add(snapshot)
            work = replace(work, paths=(*work.paths, WEAKENED_TEST.path), guarded=(WEAKENED_TEST,))
        elif spec and not self.state.is_merge(call.task) and self.unlucky(0.1):
            self.untested.add(snapshot)
            self.deserved.add(call.task)
        if spec and not spec.group and call.task != "MERGE" and snapshot not in self.broken:
            work = self.perhaps_idle(call.task, work)
        if spec and not self.state.is_merge(call.task):
            work = self.objections.raise_on(call.task, work)
        self.record(replace(ended, work=work, question="Which?" if not ended.failure and self.unlucky(0.1) else ""))

    def perhaps_idle(self, task, work):
        """Now and then a builder changes nothing: because nothing needs it, or because it may not write."""
        if self.idleness.random() > 0.1 or self.state.tasks[task].fixes:
            return work
        self.seen["no change"] += 1
        if self.idleness.random() < self.trouble:
            self.deserved.add(task)
            return replace(work, paths=(), closing_words="Done.", denial="It could not write.")
        return replace(work, paths=(), unchanged="It is so already.")

    def review(self, call):
        if call.purpose == "examples":
            return self.examples.review(call)
        return [self.reviews.review(call)]

    def judge(self, call):
        word = self.dice.choice(("continue", "abort")) if self.unlucky() else "complete"
        return [on.Judged(call.tree, word, "so it seems", call.choice.agent)]

    def plan(self, call):
        if call.purpose == "change":
            return self.revisions.plan(call)
        state, fields = self.state, {"claimed_done": False}
        if failed := state.specs[call.task] if call.task in state.failed else None:
            fields |= {"group": failed.group, "after": failed.after}
        count = self.dice.randint(0, 2) if self.trouble else 1
        tasks = self.more_tasks(count, state.plan.tasks, **fields) if failed or not call.task else ()
        return [on.Extended(tasks, failed.id if failed else "")] * bool(tasks) + [on.Replanned(call, len(tasks))]

    def stack(self, step):
        state = self.state
        onto = next((entry.top for entry in reversed(state.queue.entries) if entry.commit), state.branch.tip)
        for task in [entry.task for entry in state.queue.entries if not entry.commit][: self.dice.randint(1, 9)]:
            work, spec, inside = state.work_of(task), state.specs[task], self.commits[onto][1]
            if not set(inside) <= set(self.commits[work.base][1]) and self.unlucky(0.3):
                behind_mate = spec.group and any(
                    e.commit and state.specs[e.task].group == spec.group for e in state.queue.entries
                )
                self.deserved.add(task)  # conflicts are free, but not without end
                self.record(
                    on.Faulted(task, work.commit, state.branch.tip if behind_mate else onto, Refusal("conflict", ""))
                )
                return
            if not work.paths:
                self.commits[commit := f"{onto}+{work.commit}"] = onto, inside
                self.record(on.Stacked(task, work.commit, onto, commit, onto, is_empty=True))
                continue
            self.commits[commit := f"{onto}+{work.commit}"] = onto, (*inside, (task, work.commit))
            self.record(on.Stacked(task, work.commit, onto, commit, commit))
            onto = commit

    def gate(self, step):
        state = self.state
        entries = state.queue.at_gate(step.about)
        assert len({state.specs[entry.task].group for entry in entries}) == 1, "a group is checked with strangers"
        span = self.checks.span(entries[0].onto, step.about)
        if state.branch.merge:
            sides = [merges.Side(span, self.checks.span("base", "base"))]
            question = partial(merges.rule, state, state.branch.merge, step.about, sides)
        else:
            span = replace(span, change=rulings.describe(state, entries, span.change))
            subjects = {entry.task: self.checks.subjects(entry.task) for entry in entries}
            batch = decision.Batch(entries, duties(state, entries), span, subjects, self.checks.related(entries))
            question = partial(decision.rule, state, batch)
        event = self.checks.decide(question)
        if event is None:
            self.waiting[step] = len(self.journal)
            return
        if isinstance(event, on.Faulted) and len(entries) > 1 and self.is_broken(step.about):
            self.deserved.add(event.task)  # a group is one change, so any of its tasks may be asked to mend it
        if isinstance(event, on.GatePassed) and not event.forecasts:
            tree = state.work_of("MERGE").tree if state.branch.merge else step.about
            assert self.checks.have_run_on(tree), "a gate passes a tree on which the suite never ran"
            self.checked.add(step.about)
        self.record(event)

    def sweep(self, step):
        state = self.state
        entries = state.queue.in_sweep()
        if not all(entry.passed for entry in entries):
            self.checks.decide(partial(sweep.begin, state))
            self.waiting[step] = len(self.journal)
            return
        spans = [self.checks.span(some[0].onto, some[-1].commit) for some in sweep.stretches(entries)]
        event = self.checks.decide(partial(sweep.rule, state, entries, spans))
        self.seen["surprise"] += not event.holds
        if event.holds:
            assert self.checks.have_run_on(step.about), "a sweep passes a tree on which the suite never ran"
            self.checked.add(step.about)
        self.record(event)

    def land(self, step):
        entries = admission.landable(self.state)
        self.move_branch(entries)
        landed = admission.landing_of(entries)
        if self.trouble and self.dice.random() < 0.05:  # the user acts while git is at work
            self.dice.choice((self.steer, self.drop, self.edit))()
        self.record(landed)

    def move_branch(self, entries):
        state, top, tasks = self.state, entries[-1].commit, [entry.task for entry in entries]
        assert entries[0].onto == self.branch, "landed work is overwritten"
        assert top in self.checked, "the tip is unchecked"
        assert set(Counter(task for task, _ in self.commits[top][1]).values()) <= {1}, "a task lands twice"
        assert not state.branch.merge, "a merge lands on the goal's branch"
        open_titles = {tracked.finding.title for tracked in state.open_findings()}
        for task in tasks:
            snapshot = state.work_of(task).commit
            is_put_off = f"{snapshot} in code.py" in state.tasks[task].remarks.noticing.not_tried
            is_excused = is_put_off or task in self.objections.disputing
            assert snapshot not in self.untested or is_excused, "a function that no test notices lands"
            self.objections.check_landing(task)
            assert not any((snapshot, title) in self.objected for title in open_titles), "a blocking finding lands"
            self.reviews.check_landing(snapshot)
            assert not state.work_of(task).denial, "a builder that could not write is done"
            assert set(state.index.group(task)) <= set(tasks), "part of a group lands"
            needs = state.unfinished.intersection(state.index.tasks[task].after)
            assert needs <= set(tasks[: tasks.index(task)]), "a task lands before one that it needs"
        self.branch = entries[-1].top
        parent, inside = self.commits[self.branch]
        assert self.branch == entries[0].onto or inside != self.commits[parent][1], "an empty commit lands"

    def claim(self, step):
        self.record(self.checks.decide(partial(proof.claim, self.state, step.about)))

    def prove(self, step):
        state = self.state
        start = proof.Revision("base", "base")
        if step.about == "base":
            for slow in (False, True):
                self.record(self.checks.decide(partial(proof.baseline, state, start, slow)))
            return
        is_final = step.about == "final"
        labels = proof.final_checks(state, step.commit) if is_final else proof.milestone_checks(state)
        examples = checks_to_run(state) if is_final else {}
        wanted = proof.Proof(examples | labels, start, proof.Revision(step.commit, step.tree))
        results = self.checks.decide(partial(proof.results, state, wanted))
        findings = []
        if is_final:
            passing = {check: label for check, label in labels.items() if results[check_key(check)].outcome.passed}
            standard = audit.Standard("base", list(state.tasks), is_start=True)
            span = self.checks.span("base", step.commit)
            findings = self.checks.decide(partial(audit.findings, state, standard, span, passing))
        self.record(on.Proved(step.about, step.tree, results, tuple(findings)))

    # The user

    def interfere(self):
        self.calls = 0
        if self.revisions.perhaps_ask():
            return
        halt = self.dice.choice((on.Paused(), on.Stopped("stopped by the user")))
        actions = [self.steer, self.drop, self.edit, self.edit, self.add, self.crash, self.crash, self.commit]
        self.dice.choice([*actions, self.waive, self.waive, self.rewind, self.resettle, lambda: self.record(halt)])()

    def some_task(self):
        return self.dice.choice(list(self.state.tasks))

    def steer(self):
        task = self.some_task()
        failures = self.state.tasks[task].failures
        self.record(on.Steered(task, self.dice.choice(("", "Another way"))))
        assert self.state.tasks[task].failures == failures, "steering costs an attempt"

    def drop(self):
        self.record(on.Cancelled(self.some_task()))

    def add(self):
        self.revisions.decide()
        self.record(on.Extended(self.more_tasks(1, self.state.plan.tasks)))

    def edit(self):
        self.revisions.decide()
        plan, name = self.state.plan, self.some_task()
        changed = self.task([task.id for task in plan.tasks if task.id != name], name)
        kept = self.dice.random() < 0.7
        tasks = tuple(changed if task.id == name else task for task in plan.tasks if kept or task.id != name)
        if tasks and self.is_valid(tasks):
            self.record(on.Drafted(replace(plan, tasks=tasks)), on.Approved())

    def waive(self):
        self.record(*(on.Waived(tracked.finding.id, "fine") for tracked in self.state.open_findings()[:1]))

    def resettle(self):
        """Change a setting that the evidence rests on, or add a check."""
        if self.dice.random() < 0.5:
            name = self.fresh("C-")
            self.record(on.CriteriaAdded((Criterion(name, name, check=Check(name)),)))
        else:
            self.record(on.BasisSeen(Basis(copied=self.fresh("files"))))
        assert verdict.unmet(self.state, self.state.branch.tree), "stale evidence counts"

    def commit(self):
        self.commits[commit := self.fresh("user")] = self.branch, self.commits[self.branch][1]
        self.branch = commit
        if self.dice.random() < 0.3:
            self.cheats.add(commit)
        self.follow_branch()

    def rewind(self):
        parent = self.commits[self.branch][0]
        if parent and not self.is_broken(parent):
            self.branch = parent
            self.follow_branch()

    def attend(self):
        """Do what a goal that is not running waits for, and run it again."""
        state = self.state
        self.record(on.Configured(state.flags, replace(state.rules, time=None, cost=None)))
        self.revisions.decide()
        for task, progress in state.tasks.items():
            if progress.phase == "blocked" or (progress.phase == "failed" and self.dice.random() < 0.7):
                self.record(on.Steered(task, "Like this"))
        for task in list(schedule.takeable(state)):
            if call := schedule.build_call(state, task, Choice(HOST)):
                self.record(on.CallStarted(replace(call, owner="user")))
                self.build(call, on.CallEnded(call.id))
        if not self.trouble and not state.unfinished:
            if state.open_findings():
                self.record(*(on.Waived(tracked.finding.id, "fine") for tracked in state.open_findings()))
            elif verdict.judge_gaps(state, state.branch.tree):
                self.record(on.ReviewRequested())
        self.record(on.RunStarted())

    def play(self):
        self.open()
        for sitting in range(60):
            self.coordinate()
            state = self.state
            gaps = verdict.unmet(state, state.branch.tree)
            standing = status.standing(state, gaps, running=False)
            dead_stops = ("some tasks have not landed yet", "the run was cut off; its work is kept")
            assert standing.reason not in dead_stops, "it is stuck"
            if not gaps:
                break
            if sitting >= 1:
                self.trouble, self.cursed = 0, {}
            if isinstance(standing.why, reasons.ExampleFails):
                self.record(on.ExampleStruck(standing.why.example, "It is wrong"))
            self.attend()
        assert not gaps, f"the goal cannot be finished: {standing.reason}"
        self.revisions.check_done()
        self.examples.check_done()
        self.reviews.check_done()
        if strength.grounds(state) == "judged":
            assert state.reviews.judgement_of(self.branch), "it is done on nobody's word"
            self.seen["judged"] += 1
        on_branch = {task for task, _ in self.commits[self.branch][1]}
        assert state.branch.tip == self.branch and not self.is_broken(self.branch), "the branch is broken"
        for task, progress in state.tasks.items():
            assert (task in on_branch) == bool(progress.commit), f"the journal is wrong about {task}"
        if self.checks.cheats_between("base", self.branch) and not audit.is_reviewed(state):
            waived = [tracked for tracked in state.reviews.findings.values() if tracked.state == "waived"]
            assert any(tracked.source == "proof" for tracked in waived), "a test that was weakened by hand goes unseen"
            self.seen["audit"] += 1
        self.merge()
        return self

    # Merging the goal that is done

    def merge(self):
        """Ask for the same merge until it passes. Trouble ends after the second try, and the goal stays done."""
        conflicts = self.dice.choice(((), ("f0.py",), ("f0.py",)))
        task = Task("MERGE", "Merge", files=conflicts, mode="" if conflicts else "one-shot")
        request = Merge(task, "base", "users", self.branch, Work(self.branch, "by git", "by git"), conflicts)
        self.record(on.Configured(self.state.flags, replace(self.state.rules, time=None, cost=None)))
        self.cursed = {}
        for trouble in (self.dice.choice((0, 0.4, 1)), self.dice.choice((0, 0.4)), 0, 0, 0):
            self.trouble = trouble
            if self.try_to_merge(request):
                return
        raise AssertionError("the merge cannot be finished")

    def try_to_merge(self, request):
        self.visits = []
        self.record(on.RunStarted(), on.MergeRequested(request))
        if self.unlucky(0.3):  # its command is killed, and repeated
            for event in policy.decide(self.state, self.now):
                self.record(event)
            self.state = STATE.decode(msgspec.json.encode(self.state))
            self.record(on.RunStarted(), on.MergeRequested(request))
        first = len(self.journal)
        self.coordinate()
        state = self.state
        calls = [event.call for _, event in self.journal[first:] if isinstance(event, on.CallStarted)]
        assert all(call.task == "MERGE" and call.role != "plan" for call in calls), "a merge calls other agents"
        assert request.conflicts or not calls, "a clean merge calls an agent"
        commit = merges.accepted_commit(state)
        if commit:
            self.check_merge(request, commit)
        assert not verdict.unmet(state, state.branch.tree), "a merge makes its goal not done"
        self.record(on.MergeEnded())
        assert not verdict.unmet(state, state.branch.tree) and "MERGE" not in state.tasks, "a merge leaves traces"
        assert self.branch == state.branch.tip == request.tip, "a merge lands on the goal's branch"
        return commit

    def check_merge(self, request, commit):
        snapshot = self.state.work_of("MERGE").commit
        assert commit in self.checked and not self.is_broken(commit), "a merge is unchecked"
        assert all(objected != snapshot for objected, _ in self.objected), "a merge has a blocking finding"
        if request.conflicts and self.state.rules.review != "off":
            assert self.state.tasks["MERGE"].reviewed == snapshot, "a resolution is unreviewed"
