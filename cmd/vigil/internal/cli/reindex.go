package cli

type reindexCommand struct{}
