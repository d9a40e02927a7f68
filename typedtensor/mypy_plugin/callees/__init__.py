"""The hooks for each kind of callee. `routing` says which serves which."""
