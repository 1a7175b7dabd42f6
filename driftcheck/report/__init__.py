"""Format a report as text, JSON, Markdown, SARIF, JUnit, workflow annotations or HTML.

formats.py has the table of formats. Each format is a module whose `render` is a pure function of a report; text.py is
the one to read first. They share folding.py, which makes one entry of the findings that have one cause, scripts.py,
which joins their commands, and wording.py, which has the sentences.
"""
