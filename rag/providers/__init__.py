"""Model providers, and how calls to other servers are retried."""
