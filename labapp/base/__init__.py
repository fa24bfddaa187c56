"""What every layer needs: the home folder, artifacts, the audit log and extensions."""
