package cli

type lakeCommand struct{}
