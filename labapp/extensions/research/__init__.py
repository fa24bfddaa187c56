"""What a research campaign needs of the installation, and its report and pages."""

COMMANDS = {
    "capability": "Register, list or check the programs that research may run.",
    "campaign": "Print a research run's report.",
}
