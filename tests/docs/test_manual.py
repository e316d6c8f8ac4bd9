"""The manual, the skills and `--help` against the product: what they show can be typed, loaded and followed."""

import inspect
import re
import runpy
import shlex
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from goalward.cli import COMMANDS, goalward
from goalward.plan.markdown import parse
from goalward.probes.browser.scenario import read_scenario
from goalward.store.settings import Settings
from goalward.store.settings_file import read_settings

ROOT = Path(__file__).parents[2]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PAGES = MANUAL + sorted(ROOT.glob("plugins/**/*.md"))
MARKDOWN = MarkdownIt().enable("table")
# What has to stand above a part of a plan, by the part's first characters.
ABOVE = {
    "# ": "",
    "## Hidden examples": "# A\n## Tasks\n### T1: B\n### T2: C\n",
    "### AC": "# A\n## Criteria\n",
    "### T": "# A\n## Tasks\n",
    "- ": "# A\n## Tasks\n### T1: B\n",
}


def name(page):
    return str(page.relative_to(ROOT))


def tokens(page, *kinds):
    blocks = MARKDOWN.parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ())) if token.type in kinds]


def fenced(language):
    found = [(page, token) for page in PAGES for token in tokens(page, "fence") if token.info == language]
    assert found
    return [pytest.param(token.content, id=f"{name(page)}:{token.map[0] + 1}") for page, token in found]


def commands(command=goalward, path="goalward"):
    yield path, command
    for word in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(click.Context(command), word), f"{path} {word}")


def invocations(script):
    """The arguments of each goalward command in some lines of shell."""
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word not in ("&&", "||", "|", ";", "<", ">"):
                words.append(word)
                continue
            if words[:1] == ["goalward"]:
                yield words[1:]
            words = []


def faults(words, whole=True):
    """Prose may name a command without its arguments, or with a placeholder in capitals for one."""
    command, rest = goalward, list(words)
    while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
        if not (command := command.get_command(click.Context(command), rest.pop(0))):
            return [f"{shlex.join(words)}: no such command"]
    try:
        command.make_context("goalward", rest)
    except click.exceptions.Exit:  # --help
        pass
    except click.UsageError as error:
        left_out = isinstance(error, click.MissingParameter | click.BadOptionUsage | click.exceptions.NoArgsIsHelpError)
        if whole or not (left_out or re.match(r"'[A-Z]+' is not", error.message)):
            return [f"{shlex.join(words)}: {error.format_message()}"]
    return []


@pytest.mark.parametrize("line", ["stauts", "status --jsn", "task tkae T1", "steer T1", "run -j many", "done now"])
def test_a_command_line_that_could_not_be_typed_is_noticed(line):
    assert [fault for words in invocations(f"cd x && goalward {line} # why") for fault in faults(words)]


@pytest.mark.parametrize("script", fenced("sh"))
def test_each_command_line_can_be_typed(script):
    assert [fault for words in invocations(script) for fault in faults(words)] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_command_that_prose_names_exists_with_those_options(page):
    spans = [re.sub(r"\[(.*?)\](?:\.\.\.)?", r"\1", token.content) for token in tokens(page, "code_inline")]
    short = [f"goalward {span}" for span in spans if span.partition(" ")[0] in COMMANDS and "=" not in span]
    lines = [span for span in spans if span.startswith("goalward ")] + short
    assert [fault for words in invocations("\n".join(lines)) for fault in faults(words, whole=False)] == []


@pytest.mark.parametrize(("path", "command"), [pytest.param(*each, id=each[0]) for each in commands()])
def test_the_help_of_each_command_has_an_example_of_it_that_can_be_typed(path, command):
    examples = inspect.cleandoc(command.help).partition("Example")[2]
    assert path in examples
    assert [fault for words in invocations(examples) for fault in faults(words)] == []


@pytest.mark.parametrize("text", [each for each in fenced("markdown") if not each.values[0].startswith("---")])
def test_each_plan_loads_and_its_probes_can_be_typed(text):
    reading = parse(next(above for start, above in ABOVE.items() if text.startswith(start)) + text)
    checks = [item.check.command for item in (*reading.plan.criteria, *reading.plan.tasks) if item.check]
    assert reading.errors == [] and (reading.plan.criteria or reading.plan.tasks)
    assert [fault for words in invocations("\n".join(checks)) for fault in faults(words)] == []


@pytest.mark.parametrize("text", fenced("toml"))
def test_each_settings_file_loads(text, tmp_path):
    (tmp_path / "goalward.toml").write_text(text)
    assert read_settings([tmp_path / "goalward.toml"]) != Settings()


@pytest.mark.parametrize("text", fenced("yaml"))
def test_each_browser_scenario_loads(text, tmp_path):
    (tmp_path / "scenario.yaml").write_text(text)
    assert len(read_scenario(tmp_path / "scenario.yaml")) == len(text.splitlines())


@pytest.mark.parametrize("text", fenced("python"))
def test_each_python_example_runs_and_meets_its_goal(text):
    names = {"work": lambda: {"coverage": "93%", "report": "complete"}}
    exec(text, names)
    assert names["result"].success


def anchors(page):
    blocks = MARKDOWN.parse(page.read_text())
    titles = (blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = [token.attrs.get("href") or token.attrs["src"] for token in tokens(page, "link_open", "image")]
    html = "".join(token.content for token in tokens(page, "html_block", "html_inline"))
    return [link for link in found + re.findall(r'src(?:set)?="(.*?)"', html) if "://" not in link]


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(link)] == []


def test_the_readme_leads_to_every_page():
    assert {name(page) for page in MANUAL} - set(links(ROOT / "README.md")) == {"README.md"}


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/reference.py"))["pages"]()
    assert [name(page) for page, text in pages.items() if page.read_text() != text] == [], "Run `make reference`."
