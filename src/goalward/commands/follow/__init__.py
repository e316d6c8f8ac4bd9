"""`pr --follow`: see pull requests through their CI and their reviews. `policy/pulls/moves.py` decides what is done."""
