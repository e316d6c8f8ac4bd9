"""What the iOS and macOS probes share: building and testing with Xcode, and the identity of an app bundle."""

import plistlib
from pathlib import Path
from typing import TypeVar
from xml.parsers.expat import ExpatError

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.probe import Probe
from goalward.probes.programs import require, run
from goalward.text import count, last_lines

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
    """An app bundle that is ready to launch."""

    path: Path
    id: str
    program: Path


class Info(Struct, frozen=True):
    """A bundle's Info.plist."""

    CFBundleIdentifier: str
    CFBundleExecutable: str


class BuildTarget(Struct, frozen=True, rename="camel"):
    build_settings: dict[str, str]


class TestFailure(Struct, frozen=True, rename="camel"):
    test_name: str
    failure_text: str


class TestSummary(Struct, frozen=True, rename="camel"):
    """What `xcresulttool` says of a test run."""

    passed_tests: int
    failed_tests: int
    test_failures: list[TestFailure] = []


def call(*argv: str, timeout: float = 300) -> bytes:
    """What one of Apple's tools prints. The probe fails if the tool does."""
    require(argv[0], INSTALL)
    result = run(argv, timeout)
    if result.status:
        ending = f"`{' '.join(argv[:3])}` exited with status {result.status}."
        raise Failed(f"{ending}\n{last_lines(result.stderr)}".strip())
    return result.stdout


def ask(kind: type[T], *argv: str) -> T:
    """The JSON that one of Apple's tools prints."""
    try:
        return msgspec.json.decode(call(*argv), type=kind)
    except msgspec.DecodeError as error:
        raise Failed(f"`{' '.join(argv[:3])}` gave a malformed answer: {error}", "Use Xcode 16 or later.") from None


def validate(options: Options) -> None:
    """Refuse options that do not go together."""
    if bool(options.scheme) == bool(options.app):
        raise UserError(
            "This probe needs one of --scheme and --app.",
            "Give --scheme to build it, or --app for a bundle that is built.",
        )
    if options.test and not options.scheme:
        raise UserError("--test needs --scheme.", "`xcodebuild -list` shows the schemes.")


def prepare(probe: Probe, options: Options, destination: str) -> App:
    """The app, built and tested as asked."""
    if options.app:
        return _identify(probe, options.app, options.bundle_id)
    command = _xcodebuild_command(probe, options, destination)
    errors = _run_action(probe, command, "build", options.timeout)
    if errors:
        raise Failed(f"The build failed:\n{errors}")
    probe.record(True, f"built {options.scheme}")
    if options.test:
        _run_tests(probe, command, options.timeout)
    settings = _settings_of_app(command, options)
    path = Path(settings.get("TARGET_BUILD_DIR", ""), settings["FULL_PRODUCT_NAME"])
    return _identify(probe, path, options.bundle_id or settings.get("PRODUCT_BUNDLE_IDENTIFIER"))


def _xcodebuild_command(probe: Probe, options: Options, destination: str) -> list[str]:
    command = ["xcodebuild", "-scheme", options.scheme or "", "-destination", destination]
    # New derived data for each run: nothing stale can be launched, and nothing is written under HOME.
    command += ["-derivedDataPath", str(probe.scratch / "derived")]
    if options.project:
        flag = "-workspace" if options.project.suffix == ".xcworkspace" else "-project"
        command += [flag, str(options.project)]
    return command


def _run_action(probe: Probe, command: list[str], action: str, timeout: float) -> str:
    """Run an action of xcodebuild, such as "build". Returns its errors, or "" if it succeeded."""
    require("xcodebuild", INSTALL)
    result = run([*command, action], timeout)
    log = result.stdout.decode(errors="replace") + result.stderr
    probe.save(f"{action}.log", log)
    if result.status == 0 and f"** {action.upper()} SUCCEEDED **" in log:
        return ""
    errors = "\n".join(line for line in log.splitlines() if "error:" in line)
    return last_lines(errors or log) or "no output"


def _run_tests(probe: Probe, command: list[str], timeout: float) -> None:
    results = probe.scratch / "tests.xcresult"
    errors = _run_action(probe, [*command, "-resultBundlePath", str(results)], "test", timeout)
    if errors:
        probe.record(False, f"testing failed:\n{errors}")
    summary = ask(TestSummary, "xcrun", "xcresulttool", "get", "test-results", "summary", "--path", str(results))
    probe.facts.update(passed=summary.passed_tests, failed=summary.failed_tests)
    for failure in summary.test_failures[:20]:
        probe.record(False, f"{failure.test_name}: {failure.failure_text}")
    ok = summary.passed_tests > 0 and not summary.failed_tests
    probe.record(ok, f"{count(summary.passed_tests, 'test')} passed, {summary.failed_tests} failed")


def _settings_of_app(command: list[str], options: Options) -> dict[str, str]:
    """The build settings of the scheme's app: the one with the wanted identifier, or else the first."""
    apps = []
    for target in ask(list[BuildTarget], *command, "-showBuildSettings", "-json"):
        if target.build_settings.get("FULL_PRODUCT_NAME", "").endswith(".app"):
            apps.append(target.build_settings)
    if not apps:
        raise Failed(f"The scheme {options.scheme} builds no app.", "`xcodebuild -list` shows the schemes.")
    for settings in apps:
        if settings.get("PRODUCT_BUNDLE_IDENTIFIER") == options.bundle_id:
            return settings
    return apps[0]


def _identify(probe: Probe, path: Path, wanted: str | None) -> App:
    """The app in a bundle, which must hold its program and have the wanted identifier."""
    path = path.absolute()
    if (path / "Contents").is_dir():
        info = _read_info(path, path / "Contents/Info.plist")
        program = path / "Contents/MacOS" / info.CFBundleExecutable
    else:  # an iOS bundle is flat
        info = _read_info(path, path / "Info.plist")
        program = path / info.CFBundleExecutable
    if not program.is_file() or not program.resolve().is_relative_to(path.resolve()):
        raise Failed(f"{path.name} does not hold its program, {info.CFBundleExecutable}.", "Check CFBundleExecutable.")
    if wanted and wanted != info.CFBundleIdentifier:
        raise Failed(f"{path.name} is {info.CFBundleIdentifier}, not {wanted}.", "Check PRODUCT_BUNDLE_IDENTIFIER.")
    probe.facts["bundle_id"] = info.CFBundleIdentifier
    probe.record(True, f"{path.name} is {info.CFBundleIdentifier}")
    return App(path, info.CFBundleIdentifier, program)


def _read_info(bundle: Path, plist: Path) -> Info:
    try:
        return msgspec.convert(plistlib.loads(plist.read_bytes()), Info)
    except (OSError, ValueError, ExpatError, msgspec.ValidationError) as error:
        raise Failed(f"{bundle} is not an app bundle: {error}", "Check its Info.plist.") from None


def screenshot(probe: Probe, *command: str) -> None:
    """Keep the picture that a command writes to the path that it is given last."""
    path = probe.scratch / "screenshot.png"
    call(*command, str(path))
    if not path.exists() or not path.read_bytes().startswith(PNG):
        raise Failed(f"{command[0]} took no screenshot.", "Allow screen recording in the system's privacy settings.")
    probe.save(path.name, path.read_bytes())
