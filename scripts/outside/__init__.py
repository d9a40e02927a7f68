"""Other people's models, with only their imports changed."""
