"""What an arm puts in a sandbox, for our agent or an external one: files, installs and servers."""
