import os
import shutil
import subprocess
import time

import pytest
from project import alive, makes


def finishes(p, cwd=None):
    p.plan(["test -f A.txt"], A=makes("A"), B=makes("B", after="A"))
    assert p.cli(*p.run_args(), cwd=cwd).returncode == 0
    assert p.landed() == ["A", "B"]
    assert p.cli("merge", cwd=cwd).returncode == 0


def test_from_a_subfolder(p):
    p.commit({"deep/er/file": "x\n"})
    finishes(p, p.repo / "deep/er")
    assert (p.repo / "A.txt").exists()


def test_from_a_linked_worktree(p):
    p.git("worktree", "add", "-q", "../linked")
    shutil.copy(p.repo / "goalward.toml", p.root / "linked")
    finishes(p, p.root / "linked")
    assert (p.root / "linked/A.txt").exists() and not (p.repo / "A.txt").exists()


def test_from_a_detached_head(p):
    p.commit({"later": "x\n"})
    p.git("switch", "-q", "--detach", "HEAD^")
    finishes(p)
    assert "later" not in p.git("ls-tree", "goalward/g")


def test_in_a_shallow_clone(p):
    p.commit({"later": "x\n"})
    origin = p.repo.rename(p.root / "origin")
    subprocess.run(["git", "clone", "-q", "--depth=1", f"file://{origin}", p.repo], env=p.env, check=True)
    p.configure()
    p.plan(["git log --oneline && test -f A.txt"], A=makes("A"))
    assert p.run() == 0
    p.commit({"other": "x\n"})
    assert p.cli("merge").returncode == 0


def test_in_a_partial_clone_jobs_can_read_old_files_and_cannot_push(p):
    p.commit({"notes": "old words\n"})
    p.commit({"notes": "new words\n"})
    p.git("config", "uploadpack.allowFilter", "true")
    origin = p.repo.rename(p.root / "origin")
    subprocess.run(["git", "clone", "-q", "--filter=blob:none", f"file://{origin}", p.repo], env=p.env, check=True)
    p.configure()
    p.plan(["git log -p | grep 'old words' && ! git push -n history HEAD:refs/heads/x"], A=makes("A"))
    assert p.run() == 0


@pytest.mark.needs("git-crypt")
def test_files_of_git_crypt_are_plain_in_workspaces_and_encrypted_in_commits(p):
    p.git("crypt", "init")
    p.commit({".gitattributes": "*.conf filter=git-crypt diff=git-crypt\n", "a.conf": "plain\n" * 9})
    edit = 'touch a.conf && test -z "$(git status --porcelain)" && echo two >> a.conf && git diff | grep +two'
    p.plan(["grep plain a.conf"], A={"files": "a.conf", "check": "grep two a.conf", "does": edit})
    assert p.run() == 0 and len(p.calls()) == 1
    stored = subprocess.check_output(["git", "cat-file", "blob", "goalward/g:a.conf"], cwd=p.repo)
    assert stored.startswith(b"\0GITCRYPT")


def test_a_folder_beside_the_checkout_can_be_read_and_not_written(p):
    p.write({"../common/lib.sh": "true\n", "../other/file": ""})
    p.commit({"tests/check.sh": ". ../common/lib.sh && ! ls .. | grep other\n"})
    p.plan(["sh tests/check.sh"], A=makes("A") | {"does": "echo false > ../common/lib.sh; echo A > A.txt"})
    assert p.run() == 0
    assert p.cli("clear").returncode == 0 and (p.root / "common/lib.sh").read_text() == "true\n"


@pytest.mark.soak
@pytest.mark.needs("npm")
def test_npm_installs_a_package_from_beside_the_checkout(p):
    p.write({"../shared/package.json": '{"name": "shared", "version": "1.0.0"}', "../shared/index.js": ""})
    p.write({"package.json": '{"dependencies": {"shared": "file:../shared"}}', ".git/info/exclude": "node_modules"})
    p.env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    subprocess.run(["npm", "install"], cwd=p.repo, env=p.env, check=True)
    p.commit({})
    p.plan(["""node -e 'require("shared")'"""], A=makes("A"))
    done = p.cli(*p.run_args())
    assert done.returncode == 0 and "set-up failed" not in done.stdout


def test_in_an_empty_folder(p):
    shutil.rmtree(p.repo)
    p.configure()
    finishes(p)
    assert p.git("ls-files").split() == ["A.txt", "B.txt"]


@pytest.mark.linux  # a Mac stores only UTF-8 names
def test_any_name_mode_link_or_content_lands_and_merges(p):
    names = [
        b"caf\xe9",
        "ünï 字".encode(),
        b"new\nline",
        b"-rf",
        b"*",
        b":(top)x",
        b'q"\\',
        b" ",
        b"d\xff/" + b"n" * 255,
    ]
    (p.repo / os.fsdecode(b"old\xfe")).write_text("old\n")
    p.commit({"becomes-folder": "x\n", "becomes-file/inner": "x\n", "mode": "x\n"})
    for name in names:
        (file := p.script / "files" / os.fsdecode(name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"\0\xff\r\n" + name)
    does = """cp -R "$dir/files/." . && chmod +x mode && ln -s ../nowhere link && rm -r old* becomes-* &&
        mkdir becomes-folder && touch becomes-folder/inner becomes-file"""
    p.write({".git/hooks/pre-commit": "#!/bin/sh\n"})
    (p.repo / ".git/hooks/pre-commit").chmod(0o755)
    p.plan(["test -x mode && test -L link && test -f becomes-file"], A={"does": does, "files": "mode"})
    assert p.run(review="standard") == 0
    p.commit({"other": "x\n"})
    for command in (["status"], ["status", "--json"], ["log", "A"], ["done", "--json"], ["merge", "--json"]):
        assert p.cli(*command).returncode == 0
    assert all((p.repo / os.fsdecode(name)).read_bytes() == b"\0\xff\r\n" + name for name in names)
    assert os.readlink(p.repo / "link") == "../nowhere" and not p.git("status", "--porcelain")


def test_a_conflict_in_a_file_whose_name_is_not_utf_8_is_settled(p):
    write = "echo {} > \"$(printf 'caf\\351')\""
    p.plan(["grep -q . caf*"], A={"does": write.format("A")}, B={"does": write.format("B")})
    p.on("build", write.format("all"))
    for task in "AB":
        p.on(f"build.{task}.2", write.format("both"))
    assert p.run() == 0
    p.commit({os.fsdecode(b"caf\xe9"): "mine\n"})
    assert p.json("merge")["resolved"] and (p.repo / os.fsdecode(b"caf\xe9")).read_text() == "all\n"


def test_submodules_are_there_for_builders_and_checks(p):
    p.commit({"library.txt": "from the library\n"})
    p.git("clone", "-q", ".", "../library")
    p.git("submodule", "add", "-q", str(p.root / "library"), "vendor/library")
    p.commit({})
    p.plan(["cmp A.txt vendor/library/library.txt"], A=makes("A") | {"does": "cp vendor/library/library.txt A.txt"})
    assert p.run() == 0 and p.git("diff", "--name-only", "main", "goalward/g") == "A.txt\n"
    assert p.cli("merge").returncode == 0 and not p.git("status", "--porcelain")


@pytest.mark.needs("git-lfs")
def test_files_in_lfs_are_real_in_workspaces_and_pointers_in_commits(p):
    p.git("lfs", "install")
    p.git("lfs", "track", "*.bin")
    p.commit({"old.bin": "old content\n"})
    p.plan(["grep -c content old.bin && grep -c 'old content' new.bin"], A={"does": "cat old.bin old.bin > new.bin"})
    assert p.run() == 0 and p.show("new.bin").startswith("version https://git-lfs")
    assert p.cli("merge").returncode == 0 and (p.repo / "new.bin").read_text() == "old content\n" * 2


@pytest.mark.needs("ssh-keygen")
def test_every_commit_is_signed_where_the_users_are(p):
    (p.home / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := p.home / ".ssh/key"], check=True)
    (p.root / "signers").write_text("test@example.com " + key.with_suffix(".pub").read_text())
    signing = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": p.root / "signers"}
    for setting, value in (signing | {"commit.gpgSign": "true"}).items():
        p.git("config", "--global", setting, str(value))
    p.plan(["test -f A.txt"], A=makes("A") | {"does": "touch A.txt && git add A.txt && git commit -qm mine"})
    assert p.run() == 0
    p.commit({"other": "x\n"})
    assert p.cli("merge").returncode == 0 and p.git("log", "-3", "--format=%G?").split() == ["G"] * 3


def test_a_long_brief_arrives_whole(p):
    body = "".join(f"Line {number} of a long brief.\n" for number in range(12_000))
    p.plan([], A=makes("A") | {"body": body})
    assert p.run() == 0 and len(body) > 300_000 and body.strip() in p.calls()[0].prompt


@pytest.mark.sample(2)
@pytest.mark.parametrize("filler", ["yes 'a line of thought'", "cat /dev/zero | tr '\\0' x"], ids=["lines", "one line"])
@pytest.mark.linux  # it reads /proc
def test_a_transcript_of_100_mb_is_never_held_in_memory(p, filler):
    p.plan(
        [], A=makes("A") | {"does": f"""{filler} | head -c 100000000; touch A.txt; echo; echo '{{"commit": "Last"}}'"""}
    )
    for command in (p.run_args(), ["log", "A"]):
        process, peak = p.start(*command), 0
        while alive(process.pid):  # what wait4 reports includes this process's own size
            with open(f"/proc/{process.pid}/status") as status:
                peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
            time.sleep(0.01)
        assert process.wait() == 0 and peak < 95_000
    assert p.git("log", "-1", "--format=%s", "goalward/g") == "Last\n"


def test_workspaces_are_reused_and_clear_frees_everything_but_the_branch(p):
    p.configure("check_jobs = 2")
    p.plan(["test -f README.md"], **{f"T{number}": makes(f"T{number}") for number in range(12)})
    assert p.run(jobs=2) == 0
    pools = p.home / "goalward-workspaces"
    temporary = [os.readlink(state / "tmp") for state in pools.glob("*/state/*")]
    assert 2 <= len(temporary) <= 5 and not any(map(os.path.exists, temporary))
    assert p.cli("clear").returncode == 0 and len(p.landed()) == 12
    assert not [*pools.iterdir(), *p.repo.glob(".git/goalward/*/")]
    assert not p.git("for-each-ref", "refs/goalward")


def no_identity(p):
    (p.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")


def no_agent(p):
    (p.repo / "goalward.toml").unlink()
    (p.root / "bin").mkdir()
    for program in ("git", "goalward"):
        (p.root / "bin" / program).symlink_to(shutil.which(program, path=p.env["PATH"]))
    p.env["PATH"] = str(p.root / "bin")


def no_key(p):
    for setting in ("commit.gpgSign true", "gpg.format ssh", "user.signingKey missing"):
        p.git("config", *setting.split())


@pytest.mark.parametrize(
    ("arrange", "fix"),
    [
        (lambda p: shutil.rmtree(p.repo / ".git"), "git init"),
        (no_agent, "Install"),
        (no_identity, "user.email"),
        (no_key, "commit.gpgsign"),
        (lambda p: p.configure("stup = 'make'"), "setup"),
        (lambda p: p.configure("copy = ['../secrets']"), "relative to the repository"),
    ],
)
def test_what_is_wrong_with_the_set_up_is_named_before_anything_is_launched(p, arrange, fix):
    p.plan([], A=makes("A"))
    arrange(p)
    refused = p.cli("run", "--plan", str(p.plan_file), "--yes")
    assert refused.returncode == 2 and fix in refused.stderr and not p.calls("*")
