"""Who may read what: tokens, accounts, rights and scopes."""
