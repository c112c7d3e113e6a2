package cli

type deadLettersCommand struct{}
