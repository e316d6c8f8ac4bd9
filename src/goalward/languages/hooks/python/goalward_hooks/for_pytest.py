"""pytest, with or without xdist, through a plugin that no option or setting can switch off."""

from __future__ import annotations

import os
import sys
from typing import Any

from pluggy import HookimplMarker

from .log import MISSING, VARIABLE, Log

hook = HookimplMarker("pytest")
WORKER = "GOALWARD_WORKER"
RANK = ["passed", "skipped", "error", "failed"]
# The options of syrupy, pytest-snapshot, snapshottest and pytest-regressions.
UPDATES = ("update_snapshots", "snapshot_update", "force_regen", "regen_all")
LISTINGS = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test", "setupplan")


def attach(module: Any) -> None:
    consider_env = module.PytestPluginManager.consider_env

    def consider_env_and_register(manager: Any) -> None:
        if VARIABLE in os.environ:
            manager.register(Controller(Log()), "goalward")
        elif WORKER in os.environ:
            manager.register(Worker(Log(WORKER)), "goalward")
        consider_env(manager)

    module.PytestPluginManager.consider_env = consider_env_and_register


class Worker:
    """The part that runs wherever tests are collected and run."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.ids: dict[Any, str] = {}
        self.raised: BaseException | None = None
        self.missing: list[str] = []
        self.complete = True

    def id(self, path: object, nodeid: str) -> str:
        return self.log.place(str(path)) + "".join(nodeid.partition("::")[1:])

    def item_id(self, item: Any) -> str:
        return self.ids.get(item) or self.id(getattr(item, "path", None) or item.fspath, item.nodeid)

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.config = config
        config.option.maxfail = 0
        config.option.stepwise = False
        config.option.continue_on_collection_errors = True
        for option in UPDATES:
            if getattr(config.option, option, None):
                setattr(config.option, option, False)
        # One test file that does not exist yet would stop all the others.
        if not config.option.pyargs:
            self.missing = [arg for arg in config.args if not os.path.exists(arg.partition("::")[0])]
            config.args = [arg for arg in config.args if arg not in self.missing] or config.args

    @hook(hookwrapper=True)
    def pytest_collect_file(self) -> Any:
        """A hasty run does not even import the files that it has no use for."""
        outcome = yield
        if self.log.hasty and self.log.only:
            outcome.force_result([node for node in outcome.get_result() if self.is_needed(node)])

    def is_needed(self, file: Any) -> bool:
        """Whether it holds a wanted test, or pytest would miss it: as a package, or as one that the command names."""
        path = getattr(file, "path", None) or file.fspath
        if os.path.basename(path) == "__init__.py" or file.session.isinitpath(path):
            return True
        return self.log.place(str(path)) in self.log.wanted_places

    def pytest_itemcollected(self, item: Any) -> None:
        self.ids[item] = self.item_id(item)

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.log.wants(self.item_id(item))]

    def pytest_collection_finish(self, session: Any) -> None:
        kept = set(session.items)
        for item, test in self.ids.items():
            if item not in kept and self.log.wants(test):
                self.log.add(test, "skipped")

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Any:
        """The innermost wrapper sees the exception before a conftest can swallow it."""
        outcome = yield
        self.raised = outcome.excinfo and outcome.excinfo[1]

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = (yield).get_result()
        raised = call.excinfo.value if call.excinfo else self.raised
        self.raised = None
        if report.skipped or hasattr(report, "wasxfail"):
            result = "skipped"
        elif isinstance(raised, MISSING) or type(raised).__name__ == "FixtureLookupError":
            result = "error"
        elif type(raised).__name__ in ("Skipped", "SkipTest"):
            result = "skipped"
        else:
            result = "failed" if raised or report.failed else "passed"
        report.goalward = [self.item_id(item), result]  # xdist carries it to the controller
        if self.log.hasty and result in ("failed", "error"):
            item.session.shouldfail = "stopping at the first failure"

    def pytest_unconfigure(self) -> None:
        self.log.close(self.complete)


class Controller(Worker):
    """The part that hears every report."""

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.complete = False
        self.running: dict[str, list[str]] = {}
        self.seconds: dict[str, float] = {}  # of the running tests
        self.unloaded: set[str] = set()
        self.finished = self.failed_reports = 0

    @hook(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        if any(getattr(config.option, option, None) for option in LISTINGS):
            config.pluginmanager.unregister(self)
            self.log.discard()
        yield

    @hook(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        os.environ[WORKER] = self.log.folder

    def report_id(self, report: Any) -> str:
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return self.id(os.path.join(root, report.nodeid.partition("::")[0]), report.nodeid)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and report.nodeid not in self.unloaded:
            self.unloaded.add(report.nodeid)
            self.failed_reports += report.failed
            self.log.add(self.report_id(report), "error" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self.running.pop(report.nodeid, None)
            return
        self.failed_reports += report.failed
        test, result = getattr(report, "goalward", None) or (self.report_id(report), report.outcome)
        if report.failed and result != "error":
            result = "failed"
        elif report.skipped or hasattr(report, "wasxfail"):
            # A skipped subtest skips no more than itself.
            result = "passed" if hasattr(report, "context") else "skipped"
        results = self.running.setdefault(report.nodeid, [])
        results.append(result)
        if report.when == "call":  # a set-up may be that of a whole session, which any test would pay for
            self.seconds[report.nodeid] = report.duration
        if report.when not in ("setup", "call"):  # teardown, or the crash of a worker
            self.finished += 1
            worst = max(self.running.pop(report.nodeid), key=RANK.index)
            self.log.add(test, worst, self.seconds.pop(report.nodeid, 0))

    @hook(tryfirst=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self.complete = exitstatus in (0, 1, 5) and self.finished >= session.testscollected
        os.environ.pop(WORKER, None)
        if not self.complete:
            return
        # pytest-cov counts too little coverage as one more failure, which nothing excuses.
        excused = self.log.only_excused_failed() and session.testsfailed <= self.failed_reports
        if self.missing:
            print(f"ERROR: file or directory not found: {self.missing[0]}", file=sys.stderr)
            session.exitstatus = 4
        elif (exitstatus == 5 and self.log.only) or (exitstatus == 1 and excused):
            session.exitstatus = 0
