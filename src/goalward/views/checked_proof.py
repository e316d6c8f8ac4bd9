"""What `done --proof FILE` says about a proof that it has checked."""

import textwrap
from collections.abc import Mapping, Sequence

from goalward.evidence.proof import Checked, Proof
from goalward.plan.model import Check
from goalward.policy.records import Outcome
from goalward.policy.redaction import unless_hidden
from goalward.policy.verdict import Gap
from goalward.policy.wording import JUDGED


def checked_proof(proof: Proof, outcomes: Mapping[Check, Outcome], gaps: Sequence[Gap]) -> str:
    """Each check that ran, with its command, so that the reader sees what the proof made us run. Then the verdict."""
    lines = [_check_line(one, outcomes[one.check]) for one in proof.checks if one.check in outcomes]
    lines += [f"✗ Not done. {gap.id}: {gap.reason}" for gap in gaps]
    if not gaps:
        tree = proof.tree[:12]
        lines.append(f"✓ Done: the checks passed again on tree {tree}, as committed. Reviews were not repeated.")
        if proof.verdict == "judged":
            lines.append(f"≈ The goal was {JUDGED}. The judgement was not repeated.")
    return "\n".join(lines)


def _check_line(one: Checked, outcome: Outcome) -> str:
    mark = "✓" if outcome.passed else "✗"
    said = one.check.command
    if not outcome.passed:
        said += f"\n{textwrap.indent(outcome.output, '    ')}".rstrip()
    return f"{mark} {one.id}: {unless_hidden(one.check, said, instead='a hidden check')}"
