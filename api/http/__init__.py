"""What every route shares: failures, limits and streamed replies."""
