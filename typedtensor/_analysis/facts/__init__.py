"""What is known of a tensor beside its type: its device, its gradient flag and what it holds."""
