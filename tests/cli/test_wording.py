"""What a newcomer reads: `--help`, and the answer to a command line with a mistake in it."""

import re
import sys

import click
import pytest
from click.testing import CliRunner

from goalward.cli import goalward, main


def commands(command=goalward, path=()):
    yield path, command
    for word in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(click.Context(command), word), (*path, word))


def test_every_option_is_explained_in_a_sentence():
    options = [option for _, command in commands() for option in command.params if isinstance(option, click.Option)]
    sentence = r"[A-Z]\S*( \S+){2,}\.( \[default: .*\])?"
    assert [each.opts for each in options if not each.hidden and not re.fullmatch(sentence, each.help or "")] == []


def test_no_summary_is_cut_short_in_a_terminal_of_80_columns():
    groups = [path for path, command in commands() if isinstance(command, click.Group)]
    pages = [CliRunner().invoke(goalward, [*path, "--help"], terminal_width=78).output for path in groups]
    summaries = [line for page in pages for line in page.partition("Commands:\n")[2].splitlines()]
    assert summaries
    assert [line for line in summaries if line.endswith("...")] == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["stauts"], "Did you mean `goalward status` or `goalward fleet status`?"),
        (["retry", "T1"], "Did you mean `goalward task retry`?"),
        (["help"], "Did you mean `goalward --help`?"),
        (["zzz"], "There is no command 'zzz'.\n"),
        (["Add CSV export"], "goalward run 'Add CSV export'"),
        (["run", "Add", "CSV", "export"], "put the whole of it in quotes"),
        (["run", "Add it", "--check", "pytest", "-q"], "put the whole of it in quotes"),
        (["run", "-j", "0"], "'0' is not a whole number of 1 or more"),
        (["pr", "--rounds", "many"], "'many' is not a whole number of 0 or more"),
        (["run", "--cost", "$5"], "'$5' is not a plain number above 0"),
        (["run", "--cost", "nan"], "'nan' is not a plain number above 0"),
    ],
)
def test_a_mistake_in_the_command_line_gets_advice(words, advice, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["goalward", *words])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 2
    assert advice in capsys.readouterr().err
