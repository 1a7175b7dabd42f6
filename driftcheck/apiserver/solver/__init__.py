"""Is there an object that one schema accepts, rules and all, and that breaks a given check of another?

The question becomes a formula, and a search ends in a proof that there is none, in such an object, or in neither.
"""
