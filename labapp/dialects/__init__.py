"""What is sent to a model or an application, and how its reply is read."""
