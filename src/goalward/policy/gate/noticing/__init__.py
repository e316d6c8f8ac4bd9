"""Would the checks notice? Each function that a change adds or alters is blanked, and its tests have to fail.

subjects.py   what is blanked, as the engine read it from the change
planned.py    what the plan leaves to later tasks
suites.py     the checks that can notice, and what one run on a blanked tree shows
search.py     which runs to ask for, cheapest first and within a budget
witnesses.py  what the rest of a narrowed suite says, before an objection
ruling.py     what is recorded for each task, and when that is an objection
"""
