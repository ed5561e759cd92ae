"""The server of `threeclocks view`: its process, its rules of access, and its pages."""
