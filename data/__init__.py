"""The accelerator catalogue and the demo cluster."""
