from labapp.console.shared_commands import StopCommand

Command = StopCommand
