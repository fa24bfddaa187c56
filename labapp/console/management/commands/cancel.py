from labapp.console.verbs import StopCommand

Command = StopCommand
