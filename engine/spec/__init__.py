"""Reading a spec and resolving it, with all its mistakes, into a study."""
