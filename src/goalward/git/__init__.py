"""Everything that goalward does with git. Git itself writes every object, index and ref.

| module | job |
|---|---|
| `repo` | the user's checkout: finding it, and asking it questions |
| `client` | `Git`, through which the engine works on commits, trees and refs |
| `trees`, `merging`, `refs` | the parts of that |
| `plumbing`, `batch`, `command` | running git |
| `workspaces/` | the folders in which jobs run |
"""
