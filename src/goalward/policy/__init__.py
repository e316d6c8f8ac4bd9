"""Every decision, as pure functions of the journal.

`events` lists all that can happen, `fold` adds an event to the state, and `decide` says what follows. Each part of
the state has a folder, with its fields, its fold and the decisions that read it.

The code uses the glossary in docs/concepts.md, and these words:

tip          the last commit of the goal's branch
parent       the commit that a queued candidate is stacked on
batch        neighbours in the queue that are checked as one
span, duty   the change from a parent to a batch, and one check that it faces
stripped     a candidate's tree with its changes to protected files undone
forecast     what a gate expects of a slow suite, from its related tests
sweep        the run of the whole suite that confirms forecasts
finder       a rule that objects from the files alone (`engine/finders/`)
inquiry      a rule that needs runs of checks to object (`gate/inquiries.py`)
outcome      one run of a check on one tree. All that the journal holds are the evidence
proof        the required checks' results on one tree. The proof file is `evidence/proof.py`
lack         what a set-up or a check needs and the machine does not give it
failure      an agent call went wrong. A refusal is when a candidate is turned back
ruling       a reviewer's, or the gate's own answer on a batch
concern      something on a pull request that calls for a task
gap          one thing that keeps the goal from being done
"""
