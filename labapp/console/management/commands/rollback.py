from labapp.console.verbs import ChangeCommand

Command = ChangeCommand
