"""The measures that a spec asks for, which are computed from kept replicates."""
