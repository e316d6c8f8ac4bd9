"""Whole goals on the kinds of project that have the most moving parts."""

import glob
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

SETTINGS = """import os

SECRET_KEY = "test"
INSTALLED_APPS = {apps}
DATABASES = {{
    "default": {{
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": {port},
        "USER": "shop",
        "NAME": "postgres",
        "TEST": {{"NAME": {name}}},
    }}
}}
"""
MANAGE = """import os

from django.core.management import execute_from_command_line

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
"""
PRE_COMMIT = """repos:
  - repo: local
    hooks:
      - {id: format, name: format, language: system, entry: ruff format --no-cache, types: [python]}
      - {id: lint, name: lint, language: system, entry: ruff check --no-cache --select F821, types: [python]}
"""
BUILD_APP = """
cat > $task/models.py <<END
from django.db import models
class Item( models.Model ):
    id = models.AutoField(primary_key = True)
    data = models.JSONField( default = dict )
END
cat > $task/tests.py <<END
from django.test import TestCase
from $task.models import Item
class Items(TestCase):
    def test_contains(self):
        Item.objects.create(data = {'app': '$task'})
        self.assertEqual(Item.objects.filter(data__contains = {'app': '$task'}).count(), 1)
END
python manage.py makemigrations $task
"""
PAGE = """<!doctype html><meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<input id="name"><button id="save" onclick="said.textContent = 'Saved ' + feild.value">Save</button><p id="said"></p>
<script>const field = document.querySelector("#name")</script>
"""


@pytest.fixture
def postgres():
    """The port of a server of our own. It refuses to run as root."""
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
    if not programs:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Debian's PostgreSQL is not installed")
    folder, user = tempfile.mkdtemp(), "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def run(program, *args):
        subprocess.run([f"{programs}/{program}", "-D", "data", *args], cwd=folder, user=user, check=True)

    run("initdb", "--no-sync", "--auth=trust", "--username=shop", "--encoding=UTF8", "--locale=C")
    run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start")
    yield port
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    "database",
    ['"test_" + os.environ.get("GOALWARD_SLOT", "")', pytest.param('"test_shared"', marks=pytest.mark.soak)],
    ids=["a database for each slot", "one database for all"],
)
def test_a_django_project_on_postgresql_with_pre_commit_is_finished_with_no_wrong_blame(p, postgres, database):
    apps = ["books", "cards", "games", "tools"]
    files = {f"{app}/__init__.py": "" for app in apps} | {"manage.py": MANAGE, ".pre-commit-config.yaml": PRE_COMMIT}
    p.commit(files | {"settings.py": SETTINGS.format(apps=apps, port=postgres, name=database)})
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=p.repo, env=p.env, check=True)
    p.configure("check_jobs = 4")
    tasks = {app: {"files": f"{app}/", "check": f"python manage.py test --noinput {app}.tests"} for app in apps}
    p.plan(["python manage.py test --noinput", "python manage.py makemigrations --check"], **tasks)
    p.on("build", BUILD_APP)
    p.on("build.cards.1", BUILD_APP + "echo 'def broken(): return nowhere' >> cards/models.py")
    p.on("build.games.1", BUILD_APP + "sed -i 's/), 1)/), 2)/' games/tests.py")
    assert p.run(jobs=4) == 0
    attempts = {task["id"]: task["attempts"] for task in p.json("status")["tasks"]}
    assert attempts == {"books": 1, "cards": 2, "games": 2, "tools": 1} and len(p.calls()) == 6
    assert "nowhere" in p.calls(task="cards")[1].prompt and "1 != 2" in p.calls(task="games")[1].prompt
    assert "class Item(models.Model):" in p.show("books/models.py") and p.show("tools/migrations/0001_initial.py")


@pytest.mark.soak
@pytest.mark.needs("chromium")
def test_a_broken_page_is_mended_under_four_browser_checks_whose_screenshots_reach_the_reviewer(p):
    p.commit({"index.html": PAGE})
    p.configure("check_jobs = 4", 'check_timeout = "3m"')
    meet = f"touch {p.script}/at-$PORT; until [ $(ls {p.script} | grep -c ^at-) -ge 4 ]; do sleep 0.1; done"
    probe = "goalward probe browser / --size phone --serve 'python -m http.server $PORT -b 127.0.0.1'"
    checks = [
        f"{probe} --fill '#name={name}' --click '#save' --see 'Saved {name}'" for name in ("Al", "Bo", "Cy", "Di")
    ]
    # On the mended page each waits for the other three, so they cannot pass without running at once.
    # On the broken page one browser is enough to show the fault.
    together = [
        f"if grep -q feild index.html; then echo >> {p.script}/base; {stop} else {meet}; fi; {check}"
        for check, stop in zip(checks, ["", "exit 1;", "exit 1;", "exit 1;"], strict=True)
    ]
    mend = 'until [ "$(cat "$dir/base" | wc -l)" -ge 4 ]; do sleep 0.1; done; sed -i s/feild/field/ index.html'
    p.plan(together, A={"ui": "yes", "covers": "AC-1", "does": mend})
    look = """grep -o '/.*[.]png' "$call/prompt" | while read -r file; do head -c 4 "$file" | tail -c 3; echo; done"""
    p.on("review.A", f"""{look} > "$dir/seen"; echo '{{"findings": []}}'""")
    assert p.run(review="standard") == 0 and len(p.calls()) == 1
    assert (p.script / "seen").read_text().split() == [
        "PNG"
    ] * 8  # of each check, one at its `--see` and one at its end
    with open(p.json("done")["proof"]) as file:
        outcomes = [(one["before"]["passed"], one["after"].get("flaky")) for one in json.load(file)["checks"]]
    assert outcomes == [(False, None)] * 4
