"""Where files come from: local folders, git servers, GitLab, Confluence and Nextcloud."""
