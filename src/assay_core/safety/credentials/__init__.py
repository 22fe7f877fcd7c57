"""Recognising credentials, and standing in for them in what is stored."""
