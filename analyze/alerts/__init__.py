"""Conditions over the store that an administrator wants to be told of."""
