from labapp.console.shared_commands import ChangeCommand

Command = ChangeCommand
