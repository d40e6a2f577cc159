"""`istok eval`: quality and speed on question sets."""
