"""Tables, R and WinBUGS data files, and checks on data."""
