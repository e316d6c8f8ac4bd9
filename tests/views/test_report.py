from importlib import import_module
from pathlib import Path

import pytest
from project import makes
from stories import HOSTILE

from goalward.git.repo import Repo
from goalward.jobs.secrets import Mask
from goalward.policy import events as on
from goalward.policy.records import Call, Choice, Usage
from goalward.store.goals import Goal
from goalward.views import report
from goalward.views.report.markup import masked, tag


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    pytest.importorskip("playwright")
    from goalward.probes.browser.chromium import chromium

    with chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def opened(browser, p, **options):
    page, requests = browser.new_page(**options), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path(p.json("report")["report"]).as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [address]
    return page


@pytest.mark.needs("chromium")
@pytest.mark.parametrize(
    ("story", "word", "why"),
    [("finished", "Done", "checks passed"), ("failed", "Stopped", "needs B"), ("waiting", "Waiting", "The end.")],
)
def test_the_page_gives_the_verdict_fits_a_phone_and_keeps_hostile_words_as_text(browser, told, story, word, why):
    page = opened(browser, told(story), viewport={"width": 390, "height": 844})
    assert word in page.inner_text(".verdict strong") and why in page.inner_text("main")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert HOSTILE in page.text_content("main") and not page.locator("script, img[onerror]").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.needs("chromium")
def test_a_finished_goal_shows_its_evidence_path_diffs_screenshots_and_costs(browser, told):
    page = opened(browser, told("finished"))
    assert "before: failed → after: passed" in " ".join(page.inner_text("#criteria").split())
    assert "AC-2" in page.inner_text("#look-first") and "Critical path: A → B" in page.inner_text("#timeline")
    assert page.evaluate("document.querySelector('#screenshots img').naturalWidth") == 1
    assert "unknown" in page.inner_text("#cost") and "$0" not in page.inner_text("main")
    page.click("#timeline a >> text=B")
    assert page.inner_text("#task-B .patch pre ins") == "+B"


@pytest.mark.needs("chromium")
def test_the_page_follows_the_colour_scheme(browser, told):
    pages = (opened(browser, told("finished"), color_scheme=scheme) for scheme in ("light", "dark"))
    assert len({page.evaluate("getComputedStyle(document.body).backgroundColor") for page in pages}) == 2


def test_every_run_leaves_a_report_that_git_ignores(told):
    p = told("waiting")
    assert "Waiting" in (p.repo / ".goalward/g.html").read_text() and not p.git("status", "--porcelain")


def test_hidden_checks_secrets_and_the_bulk_of_a_large_change_stay_out(p):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    leaks = f"echo {token} > B.txt; cut -d= -f2 .env >> B.txt; seq 100000 > long.txt"
    p.commit({".gitignore": ".env\ngoalward.toml\n", ".env": "DB_PASSWORD=correct-horse-42\n"})
    p.configure('copy = [".env"]', limits="attempts = 1")
    p.plan(["echo held-out-case; test -f Z"], A=makes("A"), B={"does": leaks, "check": "test -f B.txt"})
    p.plan_file.write_text(p.plan_file.read_text().replace("test -f Z`", "test -f Z`\n- hidden: yes"))
    assert p.run() == 1
    page = Path(p.json("report")["report"]).read_text()
    assert "held-out-case" not in page and token not in page and "horse" not in page and "+[masked]" in page
    assert "+100,000" in page and "cut short" in page and len(page) < 100_000


def test_any_text_on_the_page_is_masked_and_stays_text():
    page = tag("div", tag("p", "<b> tom&jerry's-word"), tag("pre", "tom&jerry's-word &amp;"))
    shown = masked(page, Mask(["tom&jerry's-word"]))
    assert shown == "<div><p>&lt;b&gt; [masked]</p><pre>[masked] &amp;amp;</pre></div>"


def test_a_place_that_cannot_be_written_is_named(told):
    done = told("waiting").cli("report", "-o", "no/such/folder.html")
    assert done.returncode == 2 and "cannot be written" in done.stderr


def test_a_dash_prints_the_report_and_makes_no_file_of_that_name(told):
    p = told("waiting")
    assert p.cli("report", "-o", "-").stdout.lower().startswith("<!doctype html>") and not (p.repo / "-").exists()


@pytest.mark.needs("chromium")
def test_long_names_and_large_costs_fit_their_tables_at_any_width(browser, p):
    p.plan([], A=makes("A"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    goal = Goal.find(None, Repo.find(p.repo))
    for number, cost in enumerate((1234.5, None)):
        call = Call(f"{number}-errand", "review", "errand", Choice("claude-at-work"), "", "")
        goal.record(on.CallStarted(call), on.CallEnded(call.id, Usage(123_456_789, 1, cost), 40_000))
    page = opened(browser, p)
    for width in (390, 700, 850, 1300):
        page.set_viewport_size({"width": width, "height": 800})
        heights = page.locator("#cost tr").evaluate_all("rows => rows.map(row => row.offsetHeight)")
        assert max(heights) < 1.5 * min(heights), f"a name is broken at {width} pixels"
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_past_the_limit_of_tasks_those_that_failed_are_still_shown(p, monkeypatch):
    p.configure(limits="attempts = 1")
    p.plan([], A=makes("A"), B=makes("B"), C=makes("C") | {"does": "touch other"})
    assert p.run() == 1
    monkeypatch.setattr(import_module("goalward.views.report.tasks"), "MOST_TASKS", 2)
    html = report.page(Goal.find("g", Repo.find(p.repo)), running=False)
    assert [task for task in "ABC" if f'id="task-{task}"' in html] == ["A", "C"] and "and 1 more" in html
