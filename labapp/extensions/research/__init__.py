"""What a research campaign needs of the installation, and its report and pages."""
