"""Each module here is a target: it has the target's name, and a `RULEBOOK`."""
