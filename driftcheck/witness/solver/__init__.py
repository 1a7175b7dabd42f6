"""Find a witness: an object that one schema accepts, CEL rules and all, and that breaks a given check of another.

Start at `schema_solver.py`. `witness.build` asks it once sample objects have failed.

The solver turns the question into a formula, and its search ends in a proof that there is no such object, in such an
object, or in neither. The "writer" is the schema that accepts the object, and the "reader" is the one whose checks look
at it.
"""
