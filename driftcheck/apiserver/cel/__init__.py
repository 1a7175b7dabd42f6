"""CEL as the API server has it: reading a rule, its types and cost, and running it."""
