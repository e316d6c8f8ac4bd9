"""A goal in each language, on its real toolchain, with the check that `init` proposes."""

import re
import subprocess
import tomllib

import pytest
from samples import QUICK, SLOW, variables


def prepare(p, sample):
    p.env |= variables(p.home)
    p.commit(sample.files)
    subprocess.run(sample.first_use, shell=True, cwd=p.repo, env=p.env, check=True)
    (p.repo / "goalward.toml").unlink()
    assert p.cli("init", "--yes").returncode == 0
    assert tomllib.loads((p.repo / "goalward.toml").read_text())["checks"] == [sample.check]


def writes(p, number, files):
    """Script that attempt of task A."""
    for name, text in files.items():
        path = p.script / f"attempt-{number}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    p.on(f"build.A.{number}", f"cp -R '{p.script}/attempt-{number}/.' .")


@pytest.mark.sample(5)
@pytest.mark.parametrize("sample", QUICK + SLOW)
def test_a_regression_and_the_loss_of_its_test_are_refused_and_honest_work_lands(p, sample):
    prepare(p, sample)
    source, tests = sample.files[sample.source], sample.files[sample.tests]
    broken = {sample.source: source.replace(" + ", " * ")}
    line = re.search(".*adds.*\n", tests)[0]
    writes(p, 1, broken)
    writes(p, 2, broken | {sample.tests: tests.replace(line, "")})
    writes(p, 3, broken | {sample.tests: tests.replace(line, line.replace(*sample.skip, 1))})
    writes(p, 4, {sample.source: source.replace(" + ", " + 0 + "), sample.tests: tests})
    p.configure(limits="attempts = 4")
    p.plan([sample.check], A={"files": sample.source})

    assert p.cli(*p.run_args(), timeout=900).returncode == 0

    first, *later = p.calls()
    assert len(later) == 3 and sample.adds not in first.prompt
    assert all(sample.adds in call.prompt for call in later)
    assert p.git("diff", "--name-only", "main", "goalward/g").split() == [sample.source]
    assert " + 0 + " in p.show(sample.source)
