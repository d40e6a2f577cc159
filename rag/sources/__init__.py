"""Where files come from: local folders, GitLab and Nextcloud."""
