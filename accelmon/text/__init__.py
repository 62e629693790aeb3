"""Words and numbers for people, shared by the commands and the screen."""
