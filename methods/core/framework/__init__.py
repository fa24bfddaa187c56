"""What a method or a task implements, and the Lab that a method is given."""
