"""From a bundle and an input to messages, in a run and in the user's application alike."""
