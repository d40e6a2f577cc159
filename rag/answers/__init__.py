"""Evidence into an answer: its citations, layout and wording."""
