"""One CRD alone: will it install, and which traps does it hold"""
