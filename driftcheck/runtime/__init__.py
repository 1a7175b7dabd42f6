"""Everything that reaches outside the process: HTTP, GitHub, git, other programs, files and the cache.

Start with context.py, whose Runtime holds what one run shares. Every request goes through http.py, and every program
through programs.py and workspace.py, which is where limits, credentials and --offline are handled.
"""
