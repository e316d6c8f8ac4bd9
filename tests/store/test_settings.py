import pytest
from checkouts import move_home

from goalward.errors import UserError
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings, user_settings_file


@pytest.fixture
def load(tmp_path, monkeypatch):
    move_home(monkeypatch, tmp_path / "home")

    def load(project, user=""):
        user_settings_file().parent.mkdir(parents=True, exist_ok=True)
        user_settings_file().write_text(user)
        (tmp_path / "goalward.toml").write_bytes(project if isinstance(project, bytes) else project.encode())
        return load_settings(tmp_path)

    return load


def test_empty_files_give_the_defaults(load):
    assert load("") == Settings()


def test_tables_merge_and_lists_replace(load):
    user = 'copy = ["a"]\n[limits]\nattempts = 5\ntime = "1h"\n[agents.mine]\ncommand = ["mine"]\n'
    settings = load('copy = ["b"]\n[limits]\ntime = "12h"\n[agents.mine]\nmodel = "big"\n', user)
    assert (settings.copy, settings.limits.attempts, settings.limits.time) == (("b",), 5, 43200)
    assert (settings.agents["mine"].command, settings.agents["mine"].model) == (("mine",), "big")


def test_a_file_saved_on_windows_reads_the_same(load):
    text = "checks = ['''\nmake\nmake test''']\njobs = 2\n"
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text)


def test_letter_case_and_quoted_numbers_are_forgiven(load):
    assert load('review = "Fast"\njobs = "4"\ncopy = ".env"') == Settings(review="fast", jobs=4, copy=(".env",))


def test_checks_are_commands_or_tables_and_a_hidden_one_keeps_its_command_out_of_its_title(load):
    first, second = load('checks = ["pytest -q", {check = "secret.sh", hidden = true, timeout = "10m"}]').checks
    assert (first.id, first.title, first.check.command) == ("C-1", "pytest -q", "pytest -q")
    assert (second.id, second.check.timeout) == ("C-2", 600)
    assert "secret" not in second.title


def test_commands_and_paths_mean_the_same_in_any_workspace(load, tmp_path):
    settings = load("agents.a.command = \"./run 'two words' ~/x\"\nsandbox.writable = ['~/cache', 'out']")
    assert settings.agents["a"].command == (f"{tmp_path}/run", "two words", f"{tmp_path}/home/x")
    assert settings.sandbox.writable == (f"{tmp_path}/home/cache", f"{tmp_path}/out")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("check = []", "did you mean `checks`?"),
        ("[limits]\natempts = 1", "did you mean `attempts`?"),
        ("[agents.mine]\ncomand = 'x'", "`agents.mine.comand`: did you mean `command`?"),
        ("[roles]\nbuilder = ['codex']", "did you mean `build`?"),
        ("[limits]\njobs = 2", "at the top of the file"),
        ("attempts = 2", "under [limits]"),
        ("setup = 'uv\u00a0sync'", "no-break space"),
        ("jobs = 0", "`jobs = 0`"),
        ("jobs = true", "`jobs = True`: expected a whole number, not true or false"),
        ("jobs = 'two'", "expected a whole number, not text"),
        ("review = 'quick'", "one of"),
        ("limits = 3", "must be a table"),
        ("limits.time = 'soon'", "length of time"),
        ("limits.cost = nan", "limits.cost"),
        ("limits.time = 12h", "line 1"),
        ("agents.a.price = [1, -2]", "agents.a.price"),
        ("agents.a.price = [1, 25, 10]", "length <= 2"),
        ("checks = ['']", "entry 1"),
        ("checks = ['a', {chek = 'b'}]", "entry 2: unknown field `chek`"),
        ("checks = [{check = 'a', expect = 'good'}]", "cannot read"),
        ("copy = ['../.env']", "inside it"),
        ("agents.a.command = []", "no program"),
        ("agents.a.command = 'a | b'", "no shell"),
        ("jobs = 2".encode("utf-16"), "UTF-8"),
        pytest.param("a = " + "[" * 5000, "goalward.toml", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_file(load, text, said):
    with pytest.raises(UserError, match=r"goalward\.toml") as caught:
        load(text)
    assert said in caught.value.cause


def test_a_fault_in_the_users_file_is_named_even_where_the_project_overrides_it(load):
    with pytest.raises(UserError, match=r"config\.toml"):
        load("jobs = 2", user="jobs = -1")
