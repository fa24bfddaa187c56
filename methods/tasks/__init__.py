"""What a case is, and how a bundle is run on one."""
