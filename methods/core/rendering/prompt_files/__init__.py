"""What the front matter of a Prompty or Dotprompt file makes its runtime send."""
