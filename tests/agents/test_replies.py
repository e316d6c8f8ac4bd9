"""What is read from the end of an agent's reply."""

import json

import pytest

from goalward.agents.replies import BuildersReply, findings, from_builder, with_relative_paths


@pytest.mark.parametrize(
    ("file", "line"),
    [("src/a.py", None), ("./src/a.py:12", 12), ("src/a.py:12-20", 12), ("src/a.py:12:4", 12), ("src/a.py#L12", 12)],
)
def test_a_findings_file_is_a_plain_path_however_the_reviewer_wrote_it(file, line):
    (finding,) = findings(json.dumps({"findings": [{"title": "Vague", "file": file}]}))
    assert (finding.file, finding.line) == ("src/a.py", line)


def test_only_files_inside_the_workspace_lose_its_path():
    text = "[a](/pool/agent-1/src/a.py), /pool/agent-12/b.py, cd /pool/agent-1/ && ls"
    assert with_relative_paths(text, "/pool/agent-1") == "[a](src/a.py), /pool/agent-12/b.py, cd /pool/agent-1/ && ls"


def test_fields_that_a_builder_only_filled_in_say_nothing():
    fields = {"blocked": "None.", "dispute": "why it is wrong here", "unchanged": False, "keep": "all"}
    assert from_builder(f"Done.\n```json\n{json.dumps(fields)}\n```") == BuildersReply("Done.")
