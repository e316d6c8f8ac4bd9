"""What each host is given, as an install and as a plugin. All of it comes from `templates/`."""

import json
import sys
from pathlib import Path
from string import Template

from goalward import __version__
from goalward.hosts.kinds import HOSTS, Host

TEMPLATES = Path(__file__).with_name("templates")
SUMMARY = "Take a coding goal to a branch whose done is computed from evidence."
SKILL = "skills/goalward/SKILL.md"
# By this line we know a file as ours to replace or remove.
MARK = "Written by goalward; `goalward install` replaces it."
# For each role: what its agent is called, and what it is for.
AGENTS = {
    "plan": ("planner", "Writes or extends the plan of a goalward goal."),
    "build": ("builder", "Carries out one task of a goalward goal."),
    "review": ("reviewer", "Reviews the work on a goalward goal with fresh eyes."),
    "judge": ("judge", "Judges whether a goalward goal is met."),
}


def _template(name: str, **values: str) -> str:
    return Template((TEMPLATES / name).read_text(encoding="utf-8")).safe_substitute(values)


def _markdown(body: str, **fields: str) -> str:
    front = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return f"---\n# {MARK}\n{front}---\n{body}"


def _toml(**fields: str) -> str:
    return f"# {MARK}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def own_files(host: Host) -> dict[str, str]:
    """The files that are wholly ours, by their paths in the host's folder."""
    use = f"{SUMMARY} Use it when the user says /goalward, or asks to start, follow or go on with a goalward goal."
    files = {SKILL: _markdown(_template("skill.md"), name="goalward", description=use)}
    for role in AGENTS:
        files |= _subagent(host, role)
    # In the other hosts a skill is a command too. These two expand a command before the prompt hook sees it.
    if host.name == "gemini":
        files["commands/goalward.toml"] = _toml(description=SUMMARY, prompt=_command("{{args}}"))
    if host.name == "opencode":
        files["commands/goalward.md"] = _markdown(_command("$ARGUMENTS"), description=SUMMARY)
        files["plugins/goalward.js"] = f"// {MARK}\n{_template('opencode.js')}"
    return files


def _subagent(host: Host, role: str) -> dict[str, str]:
    """The file that defines the subagent for a role."""
    agent, purpose = AGENTS[role]
    name = f"goalward-{agent}"
    description = f"{purpose} Give it the id to take."
    work = _template("builds.md" if role == "build" else "replies.md")
    body = _template("agent.md", agent=agent, work=work.strip())
    if host.name == "codex":
        return {f"agents/{name}.toml": _toml(name=name, description=description, developer_instructions=body)}
    if host.name == "opencode":
        return {f"agents/{name}.md": _markdown(body, mode="subagent", description=description)}
    return {f"agents/{name}.md": _markdown(body, name=name, description=description)}


def _command(arguments: str) -> str:
    return f"/goalward {arguments}\n\n{_template('skill.md')}"


def _hooks(host: Host) -> str:
    hooks = {theirs: [host.hook_entry(ours)] for ours, theirs in host.events.items()}
    if host.name == "cursor":
        return _json({"version": 1, "hooks": hooks})
    return _json({"hooks": hooks})


def plugin_files() -> dict[str, str]:
    """The files that make the repository a plugin, by their paths in it.

    Three hosts share one folder. Gemini cannot join them: Claude Code would load its `hooks/hooks.json` too.
    """
    about = {"name": "goalward", "version": __version__, "description": SUMMARY}
    shared = "plugins/goalward"
    gemini = "plugins/gemini"
    files = {f"{shared}/{path}": text for path, text in own_files(HOSTS["claude"]).items()}
    for name in ("claude", "codex", "cursor"):
        files[f"{shared}/hooks/{name}.json"] = _hooks(HOSTS[name])
        files[f"{shared}/.{name}-plugin/plugin.json"] = _json(about | {"hooks": f"./hooks/{name}.json"})
    listing = {"name": "goalward", "source": f"./{shared}", "description": SUMMARY}
    for name in ("claude", "cursor"):  # Codex reads Claude Code's
        market = {"name": "goalward", "owner": {"name": "goalward"}, "plugins": [listing]}
        files[f".{name}-plugin/marketplace.json"] = _json(market)
    files |= {f"{gemini}/{path}": text for path, text in own_files(HOSTS["gemini"]).items()}
    return files | {
        f"{gemini}/gemini-extension.json": _json(about),
        f"{gemini}/hooks/hooks.json": _hooks(HOSTS["gemini"]),
    }


if __name__ == "__main__":
    for path, text in plugin_files().items():
        Path(sys.argv[1], path).parent.mkdir(parents=True, exist_ok=True)
        Path(sys.argv[1], path).write_text(text, encoding="utf-8")
