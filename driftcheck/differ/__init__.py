"""What the API server does differently with the candidate installed."""
