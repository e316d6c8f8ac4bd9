"""What the iOS and macOS probes share: building and testing with Xcode, and the identity of an app bundle."""

import plistlib
from pathlib import Path
from typing import TypeVar
from xml.parsers.expat import ExpatError

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.core import Failed, Probe
from goalward.probes.programs import last_lines, require, run
from goalward.text import count

T = TypeVar("T")
INSTALL = "This probe needs a Mac with Xcode: install it, then run `sudo xcode-select -s /Applications/Xcode.app`."
PNG = b"\x89PNG\r\n\x1a\n"


class Options(Struct, frozen=True):
    scheme: str | None = None
    project: Path | None = None
    app: Path | None = None
    test: bool = False
    bundle_id: str | None = None
    transcript: Path | None = None
    device: str | None = None  # for iOS
    no_window: bool = False  # for macOS
    stay: float = 5
    timeout: float = 1200


class App(Struct, frozen=True):
    path: Path
    id: str
    program: Path


class Info(Struct, frozen=True):
    CFBundleIdentifier: str
    CFBundleExecutable: str


class BuildTarget(Struct, frozen=True, rename="camel"):
    build_settings: dict[str, str]


class TestFailure(Struct, frozen=True, rename="camel"):
    test_name: str
    failure_text: str


class TestSummary(Struct, frozen=True, rename="camel"):
    passed_tests: int
    failed_tests: int
    test_failures: list[TestFailure] = []


def call(*argv: str, timeout: float = 300) -> bytes:
    require(argv[0], INSTALL)
    result = run(argv, timeout)
    if result.status:
        raise Failed(f"`{' '.join(argv[:3])}` exited with status {result.status}.\n{last_lines(result.log)}".strip())
    return result.out


def ask(kind: type[T], *argv: str) -> T:
    try:
        return msgspec.json.decode(call(*argv), type=kind)
    except msgspec.DecodeError as error:
        raise Failed(f"`{' '.join(argv[:3])}` gave a malformed answer: {error}", "Use Xcode 16 or later.") from None


def validate(options: Options) -> None:
    if bool(options.scheme) == bool(options.app):
        raise UserError("Name one thing to run.", "Give --scheme to build it, or --app for a bundle that is built.")
    if options.test and not options.scheme:
        raise UserError("--test needs --scheme.", "`xcodebuild -list` shows the schemes.")


def prepare(probe: Probe, options: Options, destination: str) -> App:
    """The app, built and tested as asked."""
    if options.app:
        return identify(probe, options.app, options.bundle_id)
    # New derived data for each run: nothing stale can be launched, and nothing is written under HOME.
    command = ["xcodebuild", "-scheme", options.scheme or "", "-destination", destination]
    command += ["-derivedDataPath", str(probe.scratch / "derived")]
    if options.project:
        command += ["-workspace" if options.project.suffix == ".xcworkspace" else "-project", str(options.project)]
    if errors := xcodebuild(probe, [*command, "build"], options.timeout):
        raise Failed(f"The build failed:\n{errors}")
    probe.record(True, f"built {options.scheme}")
    if options.test:
        test(probe, command, options.timeout)
    targets = [target.build_settings for target in ask(list[BuildTarget], *command, "-showBuildSettings", "-json")]
    apps = [settings for settings in targets if settings.get("FULL_PRODUCT_NAME", "").endswith(".app")]
    if not apps:
        raise Failed(f"The scheme {options.scheme} builds no app.", "`xcodebuild -list` shows the schemes.")
    chosen = next((app for app in apps if app.get("PRODUCT_BUNDLE_IDENTIFIER") == options.bundle_id), apps[0])
    path = Path(chosen.get("TARGET_BUILD_DIR", ""), chosen["FULL_PRODUCT_NAME"])
    return identify(probe, path, options.bundle_id or chosen.get("PRODUCT_BUNDLE_IDENTIFIER"))


def xcodebuild(probe: Probe, command: list[str], timeout: float) -> str:
    """Run the action that ends the command, and return its errors if it failed."""
    require("xcodebuild", INSTALL)
    result, action = run(command, timeout), command[-1]
    log = result.out.decode(errors="replace") + result.log
    probe.save(f"{action}.log", log)
    if result.status == 0 and f"** {action.upper()} SUCCEEDED **" in log:
        return ""
    return last_lines("\n".join(line for line in log.splitlines() if "error:" in line) or log) or "no output"


def test(probe: Probe, command: list[str], timeout: float) -> None:
    results = probe.scratch / "tests.xcresult"
    if errors := xcodebuild(probe, [*command, "-resultBundlePath", str(results), "test"], timeout):
        probe.record(False, f"testing failed:\n{errors}")
    summary = ask(TestSummary, "xcrun", "xcresulttool", "get", "test-results", "summary", "--path", str(results))
    probe.facts.update(passed=summary.passed_tests, failed=summary.failed_tests)
    for failure in summary.test_failures[:20]:
        probe.record(False, f"{failure.test_name}: {failure.failure_text}")
    ok = summary.passed_tests > 0 and not summary.failed_tests
    probe.record(ok, f"{count(summary.passed_tests, 'test')} passed, {summary.failed_tests} failed")


def identify(probe: Probe, path: Path, wanted: str | None) -> App:
    path = path.absolute()
    contents = path / "Contents" if (path / "Contents").is_dir() else path  # an iOS bundle is flat
    try:
        info = msgspec.convert(plistlib.loads((contents / "Info.plist").read_bytes()), Info)
    except (OSError, ValueError, ExpatError, msgspec.ValidationError) as error:
        raise Failed(f"{path} is not an app bundle: {error}", "Check its Info.plist.") from None
    program = (path if contents == path else contents / "MacOS") / info.CFBundleExecutable
    if not program.is_file() or not program.resolve().is_relative_to(path.resolve()):
        raise Failed(f"{path.name} does not hold its program, {info.CFBundleExecutable}.", "Check CFBundleExecutable.")
    if wanted and wanted != info.CFBundleIdentifier:
        raise Failed(f"{path.name} is {info.CFBundleIdentifier}, not {wanted}.", "Check PRODUCT_BUNDLE_IDENTIFIER.")
    probe.facts["bundle_id"] = info.CFBundleIdentifier
    probe.record(True, f"{path.name} is {info.CFBundleIdentifier}")
    return App(path, info.CFBundleIdentifier, program)


def screenshot(probe: Probe, *command: str) -> None:
    """Keep the picture that a command writes to the path that it is given last."""
    path = probe.scratch / "screenshot.png"
    call(*command, str(path))
    if not path.exists() or not (image := path.read_bytes()).startswith(PNG):
        raise Failed(f"{command[0]} took no screenshot.", "Allow screen recording in the system's privacy settings.")
    probe.save(path.name, image)
