"""From bytes to CRDs, as kubectl and the API server read them."""
