import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.errors import UserError
from goalward.probes.security.findings import findings_in
from goalward.probes.security.sarif import parse_log

BANDIT = "bandit -q -r . -f sarif"
RUFF = "ruff check --isolated --no-cache --select S --output-format sarif ."
OLD = "import subprocess\n\n\ndef first(x):\n    subprocess.call(x, shell=True)\n"
NEW = "\n\ndef second(y):\n    subprocess.call(y, shell=True)\n"


def result(**fields):
    place = {"artifactLocation": {"uri": "src/a%20b.py"}, "region": {"startLine": 3}}
    return {"ruleId": "R1", "message": {"text": "Injection"}, "locations": [{"physicalLocation": place}]} | fields


def sarif(*results, rule=None, **run):
    tool = {"driver": {"name": "Scanner", "rules": [{"id": "R1"} | (rule or {})]}}
    return json.dumps({"version": "2.1.0", "runs": [{"tool": tool, "results": results} | run]})


def read(text):
    return findings_in([parse_log(text.encode(), "report")], Path("/repo"))


@pytest.mark.parametrize("scanner", [BANDIT, RUFF])
def test_a_real_scanner_blocks_only_what_is_new_since_the_base(probe, scanner):
    goal = {"GOALWARD_BASE": probe.commit({"old.py": OLD})}
    probe.git("mv", "old.py", "café.py")
    probe.commit({"café.py": f"# moved down\n{OLD}"})
    spared = probe("security", "--scan", scanner, **goal)
    assert spared.status == 0 and "not fixed: 1 old finding" in spared.text
    assert probe("security", "--scan", scanner, "--all", **goal).status == 1
    probe.commit({"café.py": OLD + NEW})
    outcome = probe("security", "--scan", scanner, **goal)
    assert (outcome.status, outcome.facts["high"]) == (1, 1)
    assert outcome.faults[0].startswith("high café.py:9 ")


def test_trading_an_old_finding_for_another_of_its_kind_is_noticed(probe):
    base = probe.commit({"a.py": OLD})
    probe.commit({"a.py": "import subprocess\n" + NEW})
    assert probe("security", "--scan", f"{RUFF} -o $SARIF", "--base", base).facts["high"] == 1


def test_a_baseline_report_excuses_each_of_its_findings_once(probe):
    probe.write({"a.py": OLD})
    probe.run("sh", "-c", f"{BANDIT} -o old.sarif")
    args = ["security", "--scan", f"{BANDIT} -o new.sarif", "--sarif", "new.sarif", "--baseline", "old.sarif"]
    probe.write({"a.py": f"\n\n{OLD}"})
    assert probe(*args).status == 0
    probe.write({"a.py": OLD + "    subprocess.call(x, shell=True)\n"})
    assert probe(*args).facts["high"] == 1


def test_an_unreadable_file_blocks_and_a_found_password_is_not_repeated(probe):
    probe.write({"bad.py": "def (", "a.py": "password = 'hunter2hunter2'\n"})
    outcome = probe("security", "--scan", BANDIT)
    assert outcome.faults[0].startswith("high bad.py not-scanned") and outcome.facts["low"] == 1
    assert "hunter2" not in json.dumps(outcome.manifest) + "".join(p.read_text() for p in outcome.files.values())


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["--scan", "cat clean.sarif"], 0),
        (["--sarif", "clean.sarif", "--sarif", "medium.sarif"], 1),
        (["--scan", "cat clean.sarif; exit 2"], 1),
        (["--scan", "true"], 1),
        (["--scan", "true", "--sarif", "clean.sarif"], 1),
        (["--scan", "sleep 100", "--timeout", "0.2s"], 1),
        (["--scan", "no-such-scanner"], 2),
        (["--sarif", "absent.sarif"], 2),
        (["--sarif", "medium.sarif", "--baseline", "absent.sarif"], 2),
        (["--sarif", "medium.sarif", "--baseline", "./medium.sarif"], 2),
        (["--scan", "cat minor.sarif; exit 1"], 0),
        (["--scan", "cat minor.sarif; exit 2"], 1),
        (["--scan", "cat minor.sarif; python -c 1/0"], 1),
        (["--scan", "cat exit3.sarif; exit 3"], 0),
        (["--scan", "cat clean.sarif; echo '/etc/scan.yml: No such file or directory' >&2"], 0),
        ([], 2),
    ],
)
def test_only_a_whole_fresh_scan_without_blocking_findings_passes(probe, args, status):
    minor = result(level="note")
    probe.write({"clean.sarif": sarif(), "medium.sarif": sarif(result()), "minor.sarif": sarif(minor)})
    probe.write({"exit3.sarif": sarif(minor, invocations=[{"executionSuccessful": True, "exitCode": 3}])})
    assert probe("security", *args).status == status


@pytest.mark.parametrize(
    "scanner",
    ["bandit -q -r nowhere -f sarif", "bandit -q -r docs -f sarif", RUFF.replace(" .", " nowhere"),
     RUFF.replace(" .", " docs"), RUFF.replace(" .", " -q src")],
)  # fmt: skip
def test_a_scan_that_missed_the_sources_fails(probe, scanner):
    base = probe.commit({"src/a.py": "x = 1\n", "docs/a.txt": ""})
    probe.git("mv", "src", "app")
    probe.commit({"app/a.py": OLD})
    assert probe("security", "--scan", scanner, "--base", base).status == 1


@pytest.mark.parametrize("scanner", [BANDIT, RUFF])
def test_a_file_that_does_not_parse_is_old_only_while_it_is_unchanged(probe, scanner):
    base = probe.commit({"bad.py": "print 'two'\n"})
    probe.commit({"good.py": "x = 1\n"})
    assert probe("security", "--scan", scanner, "--base", base).status == 0
    probe.commit({"bad.py": "print 'two'\nx = 1\n"})
    assert "bad.py" in probe("security", "--scan", scanner, "--base", base).faults[0]


def test_a_warning_blocks_if_it_is_about_a_file_and_is_shown_otherwise(probe):
    texts = ["Syntax error at line web/bad.js:3:\n `;` was unexpected", "A rule is deprecated"]
    notes = [{"level": "warning", "message": {"text": text}} for text in texts]
    probe.write({"web/bad.js": "(;", "r.sarif": sarif(invocations=[{"toolExecutionNotifications": notes}])})
    outcome = probe("security", "--sarif", "r.sarif")
    assert outcome.faults[0].startswith("high web/bad.js not-scanned")
    assert outcome.facts["high"] == 1 and "deprecated" in outcome.text


def test_the_copy_of_the_base_holds_none_of_the_new_commits(probe):
    base = probe.commit({"found.sarif": sarif(result(locations=[])), "clean.sarif": sarif()})
    probe.commit({"settings.py": "LEAKED\n"})
    probe.commit({"settings.py": ""})
    every_object = "git cat-file --batch-all-objects --batch"
    scanner = f"if {every_object} | grep -qa LEAKED; then cat found.sarif; else cat clean.sarif; fi"
    outcome = probe("security", "--scan", scanner, "--base", base)
    assert (outcome.status, outcome.facts["medium"]) == (1, 1) and "counts as new" not in outcome.text


def test_what_the_base_scan_finds_in_todays_packages_is_not_old(probe):
    base = probe.commit({".gitignore": "node_modules\n"})
    probe.write({"node_modules/added/a.py": OLD})
    assert probe("security", "--scan", "bandit -q node_modules/added/a.py -f sarif", "--base", base).status == 1


@pytest.mark.parametrize("place", ["~/report.sarif", "{work}/report.sarif"])
def test_scanning_the_base_leaves_the_users_reports_alone(probe, place):
    base = probe.commit({"a.py": OLD})
    probe.commit({"a.py": OLD + NEW})
    place = place.format(work=probe.work)
    report = Path(place.replace("~", probe.env["HOME"]))
    scanner = f"{RUFF} | tee ~/copy.sarif > {place}"
    outcome = probe("security", "--scan", scanner, "--sarif", str(report), "--base", base)
    assert (outcome.facts["high"], outcome.facts["old"]) == (1, 1)
    for path in (report, probe.root / "home/copy.sarif"):
        assert len(read(path.read_text())) == 2


@pytest.mark.parametrize(
    ("descriptor", "fields", "severity"),
    [
        ({"index": 0}, {"provenance": {"invocationIndex": 1}}, "high"),
        ({"id": "R1"}, {}, "high"),
        ({"id": "R1"}, {"provenance": {"invocationIndex": 0}}, "low"),
        ({"id": "R1"}, {"level": "warning"}, "medium"),
        ({"id": "R2"}, {}, "low"),
    ],
)
def test_an_invocation_may_override_the_level_of_a_rule(descriptor, fields, severity):
    override = {"descriptor": descriptor, "configuration": {"level": "error"}}
    invocations = [{}, {"ruleConfigurationOverrides": [override]}]
    text = sarif(result(**fields), rule={"defaultConfiguration": {"level": "note"}}, invocations=invocations)
    assert [one.severity for one in read(text)] == [severity]


def test_an_invocation_may_override_the_level_of_a_notification():
    invocation = {
        "toolExecutionNotifications": [{"descriptor": {"id": "N1"}, "message": {"text": "Out of memory"}}],
        "notificationConfigurationOverrides": [{"descriptor": {"id": "N1"}, "configuration": {"level": "error"}}],
    }
    assert [one.rule for one in read(sarif(invocations=[invocation]))] == ["not-scanned"]


def test_a_handoff_waits_for_a_report_that_names_this_tree(probe):
    goal = {"GOALWARD_BASE": probe.commit({"old.py": OLD})}
    probe.commit({"new.py": NEW})
    report = probe.root / "report.sarif"
    args = ["security", "--handoff", "--sarif", str(report)]
    outcome = probe(*args, **goal)
    scope = json.loads(outcome.files["handoff.json"].read_text())
    assert (outcome.status, scope["files"], scope["tree"]) == (3, ["new.py"], probe.git("rev-parse", "HEAD^{tree}"))
    assert "+def second" in outcome.files["handoff.diff"].read_text()
    report.write_text(sarif())
    assert probe(*args, **goal).status == 3
    report.write_text(sarif(properties={"tree": scope["tree"]}))
    assert probe(*args, **goal).status == 0
    probe.commit({"new.py": "changed"})
    assert probe(*args, **goal).status == 3
    assert "not this tree" in probe("security", "--sarif", str(report)).faults[0]


@pytest.mark.parametrize(
    ("fields", "rule", "severity"),
    [
        ({}, {}, "medium"),
        ({"level": "error"}, {}, "high"),
        ({"level": "note"}, {"defaultConfiguration": {"level": "error"}}, "low"),
        ({"ruleId": None, "ruleIndex": 0}, {"defaultConfiguration": {"level": "error"}}, "high"),
        ({"level": "note"}, {"properties": {"security-severity": "9.0"}}, "critical"),
        ({"properties": {"security-severity": 7}}, {"properties": {"security-severity": "2"}}, "high"),
        ({"level": "error"}, {"properties": {"security-severity": "3.9"}}, "low"),
        ({"level": "error"}, {"properties": {"security-severity": "0.0"}}, "high"),
        ({"level": "note"}, {"properties": {"security-severity": "High"}}, "high"),
        ({"kind": "review"}, {}, "low"),
    ],
)
def test_scores_outrank_levels(fields, rule, severity):
    assert [one.severity for one in read(sarif(result(**fields), rule=rule))] == [severity]


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ({"suppressions": [{"kind": "inSource"}]}, ["suppressed"]),
        ({"suppressions": []}, ["new"]),
        ({"suppressions": [{"status": "accepted"}, {"status": "rejected"}]}, ["new"]),
        ({"suppressions": [{"status": "underReview"}]}, ["new"]),
        ({"baselineState": "unchanged"}, ["old"]),
        ({"baselineState": "absent"}, []),
        ({"kind": "pass"}, []),
    ],
)
def test_suppressions_and_baseline_states_are_honoured(fields, states):
    assert [one.state for one in read(sarif(result(**fields)))] == states


def test_rules_messages_and_files_may_be_given_by_reference():
    rule = {"id": "X", "properties": {"security-severity": "9.8"}, "messageStrings": {"m": {"text": "Leaks {0}"}}}
    found = {
        "rule": {"index": 0, "toolComponent": {"index": 0}},
        "message": {"id": "m", "arguments": ["keys"]},
        "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}}}],
    }
    tool = {"driver": {"name": "Scanner"}, "extensions": [{"name": "pack", "rules": [rule]}]}
    [one] = read(sarif(found, tool=tool, artifacts=[{"location": {"uri": "file:///repo/a%20b.py"}}]))
    assert (one.severity, one.rule, one.title, one.file) == ("critical", "X", "Leaks keys", "a b.py")


@pytest.mark.parametrize(
    "text",
    ["", "{}", "[" * 100_000, sarif()[:-3], '{"version": "2.1.0", "runs": []}', sarif(results=None),
     sarif(result(level="severe")), sarif(invocations=[{"executionSuccessful": False}]),
     sarif(result())[:-3] + ', "results": []}]}'],
    ids=range(9),
)  # fmt: skip
def test_a_malformed_or_partial_report_is_refused(text):
    with pytest.raises(UserError):
        read(text)


KEYS = st.sampled_from(["level", "rule", "ruleIndex", "index", "message", "text", "properties", "security-severity"])
VALUES = st.recursive(st.none() | st.integers() | st.floats() | st.text(), lambda inner: st.dictionaries(KEYS, inner))


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_an_odd_result_is_refused_or_reported_but_never_dropped(fields):
    with contextlib.suppress(UserError):
        assert [one.state for one in read(sarif(result(**fields)))] == ["new"]
