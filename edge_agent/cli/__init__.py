"""The `stethos` command: one module per subcommand, wiring only."""
