"""The command line. Private: the commands, their flags and their JSON are the contract."""
