"""What the kinds of run are made of: the Lab, trials, the confirmation and the ruling."""
