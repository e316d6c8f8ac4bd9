"""What real failures are taken to lack, the line that sums one up, and the setting that is written for one."""

import os
import subprocess
import sys
import tomllib

import pytest

from goalward.commands.mend import write_setting
from goalward.engine.shell import gist, program
from goalward.evidence.lacks import find_lack
from goalward.evidence.lacks.job import FailedJob
from goalward.jobs.sandbox import Access
from goalward.policy.records import Lack

NO_GRANTS = {"writable": (), "readable": ()}


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "pools/pool/check-1").mkdir(parents=True)
    return tmp_path / "pools/pool/check-1"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("absent -q", "absent"),
        ("sh -c 'absent1.2'", "absent1.2"),
        ("env absent", "absent"),
        ("/opt/absent/tool", "/opt/absent/tool"),
        ("printf 'a:\\n\\tabsent\\n' | make -f -", "absent"),
        ("echo '#!/opt/absent' > a; chmod +x a; ./a", "/opt/absent"),
        (f"{sys.executable} -c 'import subprocess; subprocess.run([\"absent\"])'", "absent"),
        (f"{sys.executable} -S -m pytest", "pytest"),
        ("./new.sh", None),
        ("bash new.sh", None),
        ("touch a; ./a", None),
        ("cat data; ./new", None),
        (f"{sys.executable} -m new", None),
        (f"{sys.executable} -c 'open(\"data\")'", None),
        ("echo 'sh: 1: abs''ent: command not found'; false", None),
        ("echo 'sh: 1: cat: not found'; exit 127", None),
    ],
)
def test_a_program_is_lacking_only_if_the_facts_agree(workspace, command, name):
    done = subprocess.run([program(), "-c", command], cwd=workspace, capture_output=True, text=True)
    job = FailedJob(command, done.returncode, done.stdout + done.stderr, os.environ, workspace, workspace, None, {})
    lack = find_lack(job)
    assert done.returncode and (lack and lack.name) == name


@pytest.mark.parametrize(
    ("denied", "entry"),
    [
        ("home/.cache/tool/a/b", "~/.cache/tool"),
        ("home/.tool/state.json", "~/.tool"),
        ("home/.wrap-9698-f1d55e", None),
        ("home/data/runs/1.log", "~/data/runs"),
        ("elsewhere/new/file", "{root}/elsewhere"),
        ("checkout/out", None),
    ],
)
def test_the_folder_to_allow_is_the_tools_own_and_never_the_checkout(tmp_path, workspace, monkeypatch, denied, entry):
    for folder in ("home/.cache", "home/data/runs", "elsewhere", "checkout"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    access = Access(writable=(str(workspace),), frozen=(str(tmp_path / "checkout"),))
    output = f"PermissionError: [Errno 13] Permission denied: '{tmp_path / denied}'"
    lack = find_lack(FailedJob("tool", 1, output, {}, workspace, tmp_path / "checkout", access, NO_GRANTS))
    assert lack.entries == ((entry.format(root=tmp_path),) if entry else ())


@pytest.mark.parametrize(
    ("words", "is_lacking"),
    [("warning:", False), ("CacheWarning:", False), ("npm WARN", False), ("Ignored error:", False), ("error:", True)],
)
def test_a_denial_that_is_only_warned_of_is_no_lack(tmp_path, workspace, words, is_lacking):
    output = f"{words} Permission denied: '{tmp_path}/warn/file'"
    job = FailedJob("tool", 1, output, {}, workspace, workspace, Access(writable=(str(workspace),)), NO_GRANTS)
    assert bool(find_lack(job)) == is_lacking


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("code 127|path /a/long/path/to/the/package|command failed|sh: 1: husky: not found", "sh: 1: husky: not found"),
        ("code ERESOLVE|ERESOLVE unable to resolve dependency tree||Found: a@1", "ERESOLVE unable to resolve"),
        ("code 1|path /a|command failed|command sh -c node check.js", "Node 22 is needed"),
    ],
)
def test_the_gist_of_a_report_is_its_cause_and_none_of_its_fields(report, cause):
    lines = [f"npm error {line}" for line in (*report.split("|"), "A complete log of this run can be found in: /a")]
    assert gist("\n".join(["Node 22 is needed", *lines])).startswith(cause)


def test_the_gist_of_a_box_is_its_unwrapped_text():
    box = ["", "The file could not be downloaded: Failed to op", "en stream: Connection refused", ""]
    output = "\n".join(["In Downloader.php line 4:", *(f"  {line:46}  " for line in box), "", "install [--dry-run]"])
    assert gist(output) == "The file could not be downloaded: Failed to open stream: Connection refused"


def test_the_gist_is_what_could_not_be_done_unless_a_line_speaks_of_an_error():
    output = "Updating\n  - acme/absent could not be found in any version\nRead the manual for further problems."
    assert gist(output) == "acme/absent could not be found in any version"
    assert gist(f"{output}\nerror: no disk") == "error: no disk"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# mine\njobs = 2\n[limits]\nattempts = 1",
        "\ufeff# mine\r\n[sandbox]\r\nwritable = [\r\n  '~/a',  # mine\r\n]\r\n",
        "# mine\nsandbox.writable = '~/a'\n",
        "# mine\nsandbox = {env = ['A']}\n",
    ],
)
def test_a_setting_joins_any_file_and_its_comments_stay(tmp_path, text):
    file = tmp_path / "goalward.toml"
    if text:
        file.write_bytes(text.encode())
    write_setting(tmp_path, Lack("path", "~/b", "", "", setting="writable", entries=("~/a", "~/b")))
    assert tomllib.loads(file.read_text("utf-8-sig"))["sandbox"]["writable"] == ["~/a", "~/b"]
    assert file.read_text().count("# mine") == text.count("# mine")
