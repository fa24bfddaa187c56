COMMANDS = {
    "playbook": "Print an ace run's playbook in the published line format.",
}
