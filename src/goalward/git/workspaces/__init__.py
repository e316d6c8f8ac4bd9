"""Workspaces: the folders in which jobs run, each holding one tree.

| module | job |
|---|---|
| `pool`, `workspace` | what the engine uses: get a workspace, take its snapshot, give it back |
| `leases`, `trimming` | which goal may use a workspace, and when one is removed |
| `checkout`, `dotgit`, `source` | making a folder hold a tree, with a `.git` for the job |
| `edits` | which files in a folder are work |
| `snapshot`, `history` | all of a job's work, wherever its git commands have left it |
| `prepared`, `kept_builds` | what set-up made, and what builders built |
"""
