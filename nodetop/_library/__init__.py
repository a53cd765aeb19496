"""The Python library. Its public names are those that `nodetop` exports."""
