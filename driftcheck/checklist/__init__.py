"""The `checklist` command: drift, installation and upgrade as one ticked list, before a chart is published.

Start at `command.py`, which runs the checks. `lines.py` ticks the lines.
"""
