"""Who is calling: tokens, sign-in and GitLab's rights."""
