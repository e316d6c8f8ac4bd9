import json
import struct

import pytest
from running_jobs import Bench

from goalward.jobs.sandbox import Access, mechanism

pytestmark = pytest.mark.needs("chromium")
pytest.importorskip("playwright")

FILES = "python -m http.server -b 127.0.0.1 $PORT"
FORM = """<!doctype html><meta charset=utf-8>
<input id=name><select name=role><option>Guest<option>Owner</select><button id=save>Save</button><ul></ul>
<p id=state>Not saved</p><p hidden>Error</p><p style="opacity: 0">Error</p>
<script>
const [field, role] = document.querySelectorAll("input, select");
field.onkeydown = event => event.key == "Enter" && save.click();
save.onclick = async () => {
  const added = await (await fetch("/add", {method: "POST", body: `${field.value} ${role.value}`})).json();
  document.querySelector("ul").innerHTML = added.map(one => `<li>${one}`).join("");
  state.textContent = "Saved (1/1)";
  history.pushState(null, "", "/done?ok=1");
};
</script>"""
APP = """
import json, os
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
added = []
class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        added.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(added).encode())
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def size_of(path):
    return struct.unpack(">II", path.read_bytes()[16:24])


def test_flags_and_scenario_steps_run_in_order_at_both_sizes_each_on_a_new_server(probe):
    scenario = "- fill: '#name=Bo'\n- press: Enter\n- wait: li:nth-child(2)\n- count: li=2\n- url: /done\n"
    probe.write({"index.html": FORM, "app.py": APP, "more.yaml": scenario})
    steps = ["--not-see", "Saved", "--fill", "#name=Ada", "--fill", "[name=role]=Owner", "--click", "#save"]
    steps += ["--see", "Saved (1/1)", "--see", "Ada Owner", "--scenario", "more.yaml", "--not-see", "Error"]
    outcome = probe(
        "browser", "/", "--serve", "python app.py", *steps, "--go", "/", "--wait", "10ms", "--count", "li=0"
    )
    assert (outcome.status, outcome.faults) == (0, [])
    assert [size_of(outcome.files[f"{size}.png"]) for size in ("desktop", "phone")] == [(1280, 800), (390, 844)]
    assert outcome.files["phone-see-2.png"].read_bytes() != outcome.files["phone.png"].read_bytes()


def test_text_is_seen_as_a_person_would_see_it(probe):
    page = """<meta charset=utf-8><h1 style="text-transform: uppercase">Shop</h1><table><tr><td>Total<td>$3</table>
        <input type=submit value=Order><p>"Zoë" >> a/b&nbsp;#1</p><svg><text y=20>Chart</text></svg>
        <div><template shadowrootmode=open><b>Inner</b></template></div><iframe srcdoc=Framed></iframe>"""
    probe.write({"index.html": page})
    texts = ["Shop", "SHOP", "Total $3", "Order", '"Zoë" >> a/b #1', "Chart", "Inner", "Framed"]
    outcome = probe("browser", "/", "--serve", FILES, "--size", "desktop", *(f"--see={text}" for text in texts))
    assert (outcome.status, outcome.faults) == (0, [])


def test_a_page_that_is_broken_only_on_a_phone_fails_with_a_screenshot(probe):
    probe.write({"index.html": "<style>@media (max-width: 500px) {b {display: none}}</style>Shop <b>Checkout</b>"})
    outcome = probe("browser", "/", "--serve", FILES, "--see", "Checkout", "--timeout", "2s")
    assert outcome.faults == ["phone: see Checkout: not on the page, which shows: Shop"]
    assert outcome.status == 1 and size_of(outcome.files["phone.png"]) == (390, 844)


def test_errors_fail_a_page_whose_steps_pass_unless_they_are_allowed(probe, listen):
    other = listen(lambda _: (200, {}, "no CORS header"))
    script = f"""console.error('noisy'); console.error('bad state'); console.log('fine');
        fetch('{other}').catch(Boolean);
        Promise.reject(new Error('lost promise')); setTimeout(() => nothing(), 50)"""
    probe.write({"index.html": f"Hello <img src=/gone.png><script>{script}</script>"})
    outcome = probe("browser", "/", "--serve", FILES, "--see", "Hello", "--size", "desktop", "--allow", "noisy")
    faults = "\n".join(outcome.faults)
    for expected in ("bad state", "lost promise", "nothing is not defined", "404", f"request failed: {other}"):
        assert expected in faults
    assert outcome.status == 1 and "noisy" not in faults and "favicon" not in faults
    assert "fine" in outcome.files["desktop-console.log"].read_text()


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("page", "steps", "cause"),
    [
        ("<div id=root></div>", [], "blank"),
        ("<div id=root></div>", ["--not-see", "Error", "--count", "li=0"], "blank"),
        (
            "<body><script>fetch('/').then(() => document.body.append('Oops'))</script>",
            ["--not-see", "Oops"],
            "it is on the page",
        ),
        ("<li>a<li hidden>b", ["--count", "li=2"], "found 1 visible element"),
        ("Hello", ["--click", "#absent"], "#absent: no visible element matches"),
        ("<li>a<li>b", ["--click", "li"], "2 visible elements match"),
        ("<p>State: <b hidden>saved</b></p>", ["--see", "State: saved"], "not on the page"),
        ("<script>onload = () => setTimeout(() => {for (;;);})</script>", ["--see", "a"], "stopped responding"),
    ],
)
def test_a_page_that_does_not_do_what_was_asked_fails(probe, page, steps, cause):
    probe.write({"index.html": page})
    outcome = probe("browser", "/", "--serve", FILES, *steps, "--size", "phone", "--timeout", "1s")
    assert outcome.status == 1 and cause in "".join(outcome.faults)


def test_a_secret_in_text_a_field_or_a_frame_is_covered_in_the_screenshot(probe):
    images = []
    for secret in ("hunter2-hunter2", "hunter3-hunter3"):
        page = f"<table><tr><td>Key<td>{secret}</table><input value=plain><input value={secret}>"
        far_below = "<p style='height: 9000px'></p><iframe loading=lazy src=frame.html></iframe>"
        frames = f"<iframe src=frame.html sandbox></iframe><iframe></iframe>{far_below}"
        probe.write({"index.html": page + frames, "frame.html": page})
        outcome = probe("browser", "/", "--serve", FILES, "--size", "phone", API_TOKEN=secret)
        assert outcome.faults == []
        images.append(outcome.files["phone.png"].read_bytes())
    assert images[0] == images[1]


def test_a_missing_browser_is_a_matter_of_set_up(probe):
    outcome = probe("browser", "/", "--serve", FILES, GOALWARD_BROWSER="no-such-browser")
    assert outcome.status == 2 and "Install Chromium" in outcome.text


@pytest.mark.skipif(not mechanism(), reason="there is no sandbox here")
def test_four_run_at_once_inside_the_sandbox_and_each_sees_its_own_page(probe):
    with Bench(probe.root) as bench:
        jobs = []
        for number in range(4):
            # Longer than the path of a socket may be.
            work, temporary, artifacts = (probe.root / str(number) / name for name in ("w", "t" * 110, "a"))
            for folder in (work, temporary, artifacts):
                folder.mkdir(parents=True)
            (work / "index.html").write_text(f"<h1>Shop {number}</h1>")
            check = f"! touch ~/x && goalward probe browser / --serve '{FILES}' --see 'Shop {number}' --json"
            env = probe.env | {"TMPDIR": str(temporary), "GOALWARD_ARTIFACTS": str(artifacts)}
            access = Access(writable=(str(work), str(temporary), str(artifacts)))
            jobs.append((bench.start(check, cwd=str(work), env=env, access=access, timeout=240), artifacts))
        for job, artifacts in jobs:
            assert bench.result(job).status == 0, bench.out + bench.err
            assert json.loads(bench.out)["passed"] and len(list(artifacts.glob("*.png"))) == 4
