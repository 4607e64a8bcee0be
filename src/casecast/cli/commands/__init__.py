"""One command a module. Each imports the library inside its function, so that `--help` stays quick."""
